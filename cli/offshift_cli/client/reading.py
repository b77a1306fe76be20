"""The commands that only read: show, list, diff and events."""

import re
import sys
from datetime import datetime

from offshift_cli.client import questions
from offshift_cli.client.api import Api, Json, session_path, with_query
from offshift_cli.client.arguments import parser_for
from offshift_cli.client.results import OUTCOME_STYLES, all_prompts, errors_as_json, print_json
from offshift_cli.client.terminal import BOLD, CYAN, GREEN, RED, YELLOW, Screen, notice, one_line

PATCH_STYLES = {"+": GREEN, "-": RED, "@": CYAN, "d": BOLD}


def show(argv: list[str]) -> int:
    options = parser_for("show", session=True, json=True).parse_args(argv)
    with errors_as_json(options.json):
        view = Api.find().get(session_path(options.session))
    if options.json:
        print_json(view)
        return 0
    with Screen(sys.stdout) as screen:
        for label, value in _facts(view).items():
            if value:
                screen.line(f"{label:<13}{value}")
        for prompt in all_prompts(view):
            heading = f"\n{prompt['prompt']}  {prompt['outcome'] or prompt['stage']}  {one_line(prompt['title'], 80)}"
            screen.line(heading, OUTCOME_STYLES.get(prompt["outcome"], BOLD))
            for text in filter(None, (prompt["answer"], prompt["error"])):
                screen.line(text)
        if view["changes"]["files"]:
            screen.line(f"\n{view['changes']['diffstat']}")
        if questions.open_questions(view):
            screen.line(f"\n{questions.how_to_answer(view)}", YELLOW)
    return 0


def _facts(view: Json) -> dict[str, str | None]:
    usage = view["usage"]
    tokens = f"{usage['requests']:,} requests, {usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out"
    return {
        "session": view["session"],
        "status": f"{view['status']}: {one_line(view['reason'], 200)}",
        "notice": view["notice"],
        "project": view["project"],
        "repository": view["repository"],
        "from": " at ".join(filter(None, (view["ref"], (view["base"] or "")[:12]))),
        "agent": view["agent"],
        "model use": tokens if usage["requests"] else None,
        "branch": view["branch"],
        "pull request": view["pull_request"],
    }


def list_(argv: list[str]) -> int:
    parser = parser_for("list", json=True)
    parser.add_argument("--limit", metavar="N", type=int, default=50, help="how many (default 50, at most 1000)")
    parser.add_argument("--after", metavar="SESSION", help="go on after this session")
    options = parser.parse_args(argv)
    with errors_as_json(options.json):
        listing = Api.find().get(with_query("/sessions", limit=options.limit, after=options.after))
    if options.json:
        print_json(listing)
        return 0
    with Screen(sys.stdout) as screen:
        for row in listing["sessions"]:
            started = datetime.fromisoformat(row["started_at"]).astimezone()
            state = row["outcome"] if row["status"] == "idle" and row["outcome"] else row["status"]
            repository = one_line(row["project"] or row["repository"].rstrip("/").rpartition("/")[2], 20)
            screen.run("row", f"{row['session']}  {started:%Y-%m-%d %H:%M}  ")
            screen.run("row", f"{state:<10}", OUTCOME_STYLES.get(state, BOLD))
            screen.run("row", f"  {row['agent']:<8}  {repository:<20}  {one_line(row['title'], 60)}\n")
    if len(listing["sessions"]) == options.limit:
        notice(f"For older ones: offshift list --after {listing['sessions'][-1]['session']}")
    return 0


def diff(argv: list[str]) -> int:
    options = parser_for("diff", session=True).parse_args(argv)
    binary = "false" if sys.stdout.isatty() else None
    patch = Api.find().download(with_query(session_path(options.session, "diff"), binary=binary))
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)
        return 0
    with Screen(sys.stdout) as screen:
        for line in patch.removesuffix(b"\n").split(b"\n") if patch else ():
            text = line.decode(errors="replace")
            screen.line(text, PATCH_STYLES.get(text[:1], ""))
    return 0


def events(argv: list[str]) -> int:
    parser = parser_for("events", session=True)
    parser.add_argument("--after", metavar="N", type=int, default=0, help="start after the event at this position")
    parser.add_argument("--follow", action="store_true", help="keep printing new events")
    options = parser.parse_args(argv)
    api, is_terminal = Api.find(), sys.stdout.isatty()
    for records in (api.follow if options.follow else api.log)(options.session, options.after):
        lines = b"\n".join(records) + b"\n"
        if is_terminal:
            # JSON escapes every control character but these.
            lines = re.sub(rb"\xc2([\x80-\x9f])", lambda match: rb"\u00%02x" % match[1][0], lines)
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()
    return 0
