"""`offshift explore`: start an exploration, and review its candidates."""

import json
import sys
import time
from argparse import Namespace
from functools import partial

from offshift_cli.client.actions import Actions, report, table
from offshift_cli.client.api import Api, Json, path_of, with_query
from offshift_cli.client.keyboard import read_file
from offshift_cli.client.polling import pause_since
from offshift_cli.client.progress import Progress, event_name
from offshift_cli.client.results import print_json
from offshift_cli.client.terminal import BOLD, DIM, GREEN, RED, YELLOW, Screen, notice, say
from offshift_cli.main import CommandError

LISTED = 1000
REVIEWS = {
    "accept": ("accepted", "make candidates scenarios of the project"),
    "reject": ("rejected", "reject candidates"),
    "reconsider": ("proposed", "take back the rejection of candidates"),
}


def explore(argv: list[str]) -> int:
    actions = Actions("explore")
    start = actions.add("start PROJECT", "explore the app in the project's own sandbox", _start, json=True)
    start.add_argument("focus", metavar="FOCUS", nargs="?", help="what the explorer should look at")
    start.add_argument("--steps", type=int, help="the most calls of browser tools (default 150)")
    start.add_argument("--minutes", type=float, help="the most time (default 15)")
    start.add_argument("--agent", help="by default the project's, else claude")
    start.add_argument("--model", help="the agent's model")
    start.add_argument("--detach", action="store_true", help="do not wait")
    actions.add("list PROJECT", "list explorations, newest first", _list, json=True)
    actions.add("show PROJECT EXPLORATION", "show an exploration and its candidates", _show, json=True)
    actions.add("wait PROJECT EXPLORATION", "follow an exploration to its end", _wait, json=True)
    actions.add("stop PROJECT EXPLORATION", "stop an exploration, keeping what it has found", _stop, json=True)
    for name, (verdict, summary) in REVIEWS.items():
        review = actions.add(f"{name} PROJECT EXPLORATION", summary, partial(_review, verdict), json=True)
        review.add_argument("numbers", metavar="NUMBER", type=int, nargs="*")
        review.add_argument("--all", action="store_true", help="all that it applies to")
    edit = actions.add("edit PROJECT EXPLORATION", "change a candidate before you accept it", _edit, json=True)
    edit.add_argument("number", metavar="NUMBER", type=int)
    for field in ("key", "title", "group"):
        edit.add_argument(f"--{field}", help=f"the scenario's new {field}")
    edit.add_argument("--steps", metavar="FILE", help="a JSON list of steps, each as `show` prints it")
    return actions.run(argv)


def _path(options: Namespace) -> str:
    return path_of("projects", options.project, "explorations", options.exploration)


def _given(options: Namespace, *fields: str) -> Json:
    return {field: value for field in fields if (value := getattr(options, field)) is not None}


def _start(api: Api, options: Namespace) -> None:
    body = _given(options, "focus", "steps", "minutes", "agent", "model")
    view = api.write("POST", path_of("projects", options.project, "explorations"), body)
    options.exploration = view["exploration"]
    if options.detach:
        return report(options, view, options.exploration)
    notice(f"Exploration {options.exploration}", BOLD)
    return _wait(api, options)


def _list(api: Api, options: Namespace) -> None:
    reply = api.get(with_query(path_of("projects", options.project, "explorations"), limit=LISTED))
    rows = [
        (each["exploration"], each["started_at"][:16], each["status"], _counts(each), each["reason"].split("\n")[0])
        for each in reply["explorations"]
    ]
    report(options, reply, table(rows) or f"None yet. Start one: offshift explore start {options.project}")


def _show(api: Api, options: Namespace) -> None:
    (print_json if options.json else _describe)(api.get(_path(options)))


def _stop(api: Api, options: Namespace) -> None:
    api.write("POST", f"{_path(options)}/stop")
    _until_closed(api, options, follow=False)


def _wait(api: Api, options: Namespace) -> None:
    if _until_closed(api, options, follow=not options.json)["status"] == "failed":
        sys.exit(1)


def _until_closed(api: Api, options: Namespace, *, follow: bool) -> Json:
    began = time.monotonic()
    while (view := api.get(_path(options), patience=None))["status"] in ("exploring", "ending"):
        if follow and view["session"]:
            follow = False
            _follow_explorer(api, view["session"])
            began = time.monotonic()
        else:
            pause_since(began)
    (print_json if options.json else _describe)(view)
    return view


def _follow_explorer(api: Api, session: str) -> None:
    with Screen(sys.stdout) as screen:
        progress = Progress(screen)
        for records in api.follow(session, 0):
            for record in map(json.loads, records):
                if event_name(record) == "prompt_settled":
                    return
                progress.show(event_name(record), record["data"])
            screen.flush()


def _review(verdict: str, api: Api, options: Namespace) -> None:
    if options.all == bool(options.numbers):
        raise CommandError("give the numbers of candidates, or --all", 2)
    view, numbers = api.get(_path(options)), options.numbers
    if options.all:
        before = "rejected" if verdict == "proposed" else "proposed"
        numbers = [each["number"] for each in view["candidates"] if each["verdict"] == before]
    if numbers:
        view = api.write("POST", f"{_path(options)}/review", {"candidates": numbers, "verdict": verdict})
    report(options, view, f"Candidates: {_counts(view)}")


def _edit(api: Api, options: Namespace) -> None:
    if not (changes := _given(options, "key", "title", "group", "steps")):
        raise CommandError("say what to change: --key, --title, --group or --steps", 2)
    if "steps" in changes:
        try:
            changes["steps"] = json.loads(read_file(options.steps))
        except (ValueError, RecursionError) as error:
            raise CommandError(f"{options.steps} does not hold steps as JSON: {error}", 2) from None
    scenarios = {each["number"]: each["scenario"] for each in api.get(_path(options))["candidates"]}
    if options.number not in scenarios:
        raise CommandError(f"there is no candidate {options.number}")
    view = api.write("PUT", f"{_path(options)}/candidates/{options.number}", scenarios[options.number] | changes)
    report(options, view, f"Candidate {options.number} is changed.")


def _counts(view: Json) -> str:
    return f"{view['proposed']} to review, {view['accepted']} accepted, {view['rejected']} rejected"


def _describe(view: Json) -> None:
    for candidate in view["candidates"]:
        _describe_candidate(candidate)
    if view["notice"]:
        say(view["notice"], YELLOW)
    status = {"review": "is in review", "failed": "failed"}.get(view["status"], f"is {view['status']}")
    say(f"\nExploration {view['exploration']} {status}: {view['reason']}", RED if view["status"] == "failed" else BOLD)
    say(f"Steps: {view['steps_used']} of {view['steps_allowed']}. Candidates: {_counts(view)}.")
    if view["proposed"] and view["ending"]:
        say(f"To keep some: offshift explore accept {view['project']} {view['exploration']} NUMBER ...", DIM)


def _describe_candidate(candidate: Json) -> None:
    scenario, evidence = candidate["scenario"], candidate["evidence"]
    say(f"\n{candidate['number']}. {scenario['key']}: {scenario['title']} ({candidate['verdict']})", BOLD)
    say(f"   Found at: {candidate['found_at']}\n   Expected: {candidate['expected']}")
    say(f"   Observed: {candidate['observed']}")
    for step in scenario["steps"]:
        fields = {name: value for name, value in ({"do": ""} | step).items() if value is not None}
        say(f"     {json.dumps(fields, ensure_ascii=False)}", DIM)
    if candidate["confirmed"]:
        say("   Confirmed: its steps pass.", GREEN)
    elif evidence:
        say(f"   Not confirmed: step {evidence['failed_step']} fails: {evidence['reason']}", YELLOW)
    else:
        say("   Not confirmed: these steps have not been replayed.", YELLOW)
