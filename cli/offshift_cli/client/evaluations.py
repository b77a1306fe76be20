"""The commands that run a project's scenarios, and have their failures fixed."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from offshift_cli.client.actions import Actions, report, table
from offshift_cli.client.api import Api, Json, Problem, path_of, session_path, with_query
from offshift_cli.client.junit import details_of, junit_report, label_of
from offshift_cli.client.polling import pause_since
from offshift_cli.client.results import print_json
from offshift_cli.client.terminal import GREEN, RED, YELLOW, Screen, notice, one_line
from offshift_cli.client.waiting import await_session

ENDED = ("passed", "failed", "error")


def eval_(argv: list[str]) -> int:
    actions = Actions("eval")

    def add(usage: str, summary: str, act: Callable[[Api, Namespace], None], *, starts: bool = False) -> ArgumentParser:
        parser = actions.add(usage, summary, act, json=True)
        either = parser.add_mutually_exclusive_group()
        either.add_argument("--junit", metavar="FILE", type=_report_path, help="write a JUnit report")
        if starts:
            either.add_argument("--detach", action="store_true", help="do not wait")
        return parser

    run = add("run PROJECT", "run scenarios; the exit status is 0 if all pass", _run, starts=True)
    run.add_argument(
        "--scenario", action="append", default=[], metavar="KEY", help="only this scenario; may be repeated"
    )
    run.add_argument("--group", action="append", default=[], help="only this group; may be repeated")
    run.add_argument("--boot", action="store_true", help="boot anew, even if the sandbox is ready and up to date")
    run.add_argument("--at-once", type=int, default=1, metavar="N", help="replay up to 4 scenarios side by side")
    who = "[AGENT=]MODEL"
    run.add_argument(
        "--model", action="append", default=[], type=_choice, metavar=who, help="who tries each prompt; may be repeated"
    )
    run.add_argument("--judge", default={}, type=_choice, metavar=who, help="who scores by the rubrics")
    actions.add("list PROJECT", "list runs, newest first", _list, json=True)
    add("show PROJECT RUN", "show a run's results so far", _show)
    add("wait PROJECT RUN", "wait for a run; the exit status is 0 if all pass", _wait)
    actions.add("stop PROJECT RUN", "stop a run", _stop, json=True)
    fix = add("fix PROJECT RUN", "have an agent fix a run's failures, then run all scenarios again", _fix, starts=True)
    fix.add_argument("hint", metavar="HINT", nargs="?", help="what the agent should know")
    fix.add_argument("--agent", help="the agent that makes the fix")
    fix.add_argument("--model", help="the agent's model")
    fix.add_argument("--no-publish", dest="publish", action="store_false", help="push no branch")
    return actions.run(argv)


def _choice(text: str) -> Json:
    agent, _, model = text.partition("=") if "=" in text else ("", "", text)
    return {"agent": agent or None, "model": model or None}


def _report_path(text: str) -> Path:
    """Emptied at once: a bad path shows before the run, and an earlier report cannot pass as this one's."""
    _write(Path(text), b"")
    return Path(text)


def _write(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise Problem("invalid_request", f"{path} cannot be written: {error.strerror}") from None


def _path(options: Namespace, *rest: str) -> str:
    return path_of("projects", options.project, "runs", *rest)


def _run(api: Api, options: Namespace) -> None:
    body = {"scenarios": options.scenario, "groups": options.group, "models": options.model, "judge": options.judge}
    view = api.write("POST", _path(options), body | {"boot": options.boot, "at_once": options.at_once})
    if options.detach:
        report(options, view, view["run"])
    else:
        _follow(api, options, view["run"])


def _list(api: Api, options: Namespace) -> None:
    reply = api.get(_path(options))
    rows = [
        (
            run["run"],
            run["requested_at"][:16].replace("T", " "),
            run["status"],
            one_line(run["reason"], 80),
            f"verifies {run['verifies']['fix']}" if run["verifies"] else "",
        )
        for run in reply["runs"]
    ]
    report(options, reply, table(rows) or f"{options.project} has no runs.")


def _show(api: Api, options: Namespace) -> None:
    _report(api, options, api.get(_path(options, options.run)))


def _wait(api: Api, options: Namespace) -> None:
    _follow(api, options, options.run)


def _stop(api: Api, options: Namespace) -> None:
    api.write("POST", _path(options, options.run, "stop"))
    view = _until(api, options, options.run, lambda view: view["status"] in ENDED)
    report(options, view, f"Run {options.run}: {view['reason']}")


def _fix(api: Api, options: Namespace) -> None:
    body = {name: getattr(options, name) for name in ("agent", "model", "hint", "publish")}
    fix = api.write("POST", _path(options, options.run, "fix"), body)
    session = fix["session"]
    if options.detach:
        return report(options, fix, session)
    notice(f"Fix: session {session}")
    if not options.json:
        await_session(api, api.get(session_path(session)), replay=True, as_json=False)

    def settled(view: Json) -> Json | None:
        return next((each for each in view["fixes"] if each["session"] == session and each["settled"]), None)

    fix = settled(_until(api, options, options.run, settled)) or fix
    if not fix["verification"]:
        report(options, fix, f"The fix was not verified: {fix['not_verified']}.")
        sys.exit(1)
    return _follow(api, options, fix["verification"])


def _follow(api: Api, options: Namespace, run: str) -> None:
    notice(f"Run {run}")
    _until(api, options, run, lambda view: view["status"] in ENDED)
    view = api.get(_path(options, run), patience=None)
    _report(api, options, view)
    if view["status"] != "passed":
        sys.exit(1)


def _until(api: Api, options: Namespace, run: str, holds: Callable[[Json], object]) -> Json:
    began, said = time.monotonic(), None
    try:
        while not holds(view := api.get(with_query(_path(options, run), cases="false"), patience=None)):
            if view["status"] in ("waiting", "running") and view["reason"] != said and sys.stderr.isatty():
                notice(said := view["reason"])
            pause_since(began)
    except KeyboardInterrupt:
        notice(f"\nIt carries on: offshift eval show {options.project} {run}", "")
        raise
    return view


def _report(api: Api, options: Namespace, view: Json) -> None:
    if options.junit:
        _write(options.junit, junit_report(view, api.address))
    if options.json:
        print_json(view)
        return
    with Screen(sys.stdout) as screen:
        for case in view["cases"]:
            _describe(screen, case, api.address)
        of_commit = f", at {view['commit'][:10]}{' with the fix' if view['verifies'] else ''}" if view["commit"] else ""
        style = {"passed": GREEN, "failed": RED, "error": RED}.get(view["status"], "")
        screen.line(f"{view['status'].capitalize()}: {view['reason']}{of_commit}", style)
        for fix in view["fixes"]:
            outcome = f"verified by run {fix['verification']}" if fix["verification"] else fix["not_verified"]
            screen.line(f"Fix {fix['session']}: {outcome or 'at work'}")
        if view["status"] == "failed" and not (view["verifies"] or view["fixes"]):
            screen.line(f"To have it fixed: offshift eval fix {view['project']} {view['run']}")


def _describe(screen: Screen, case: Json, address: str) -> None:
    if not (result := case["result"]):
        screen.line(f"-     {label_of(case)}: not run", YELLOW)
        return
    score = "" if result["score"] is None else f"score {result['score']:g}"
    facts = filter(None, (case["change"], result["cause"], case["model_judged"] and "model-judged", score))
    words = ", ".join(fact.replace("_", " ") for fact in facts)
    line = f"{'pass' if result['passed'] else 'FAIL'}  {label_of(case)}{words and ': '}{words}"
    screen.line(line, GREEN if result["passed"] else RED)
    for detail in () if result["passed"] else details_of(case, address):
        screen.line(f"      {one_line(detail, 1000)}")
