"""The commands about a project's own sandbox."""

import json
import sys
import textwrap
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial

from offshift_cli.client.actions import Actions
from offshift_cli.client.api import Api, Json, Problem, path_of, session_path
from offshift_cli.client.progress import Progress, event_name
from offshift_cli.client.questions import pass_on
from offshift_cli.client.results import print_json
from offshift_cli.client.terminal import BOLD, GREEN, RED, YELLOW, Screen, notice, say

POLL_SECONDS = 0.1
BOOT = "Boot"


def add_sandbox_actions(actions: Actions) -> None:
    actions.add("plan NAME", "say what a boot would run, running nothing", _plan, json=True)
    actions.add("sandbox NAME", "show the state of a project's own sandbox", _show, json=True)

    def add(usage: str, summary: str, route: str, *fields: str) -> ArgumentParser:
        parser = actions.add(usage, summary, partial(_change, route, fields), json=True)
        parser.add_argument("--detach", action="store_true", help="do not wait")
        return parser

    boot = add("boot NAME", "boot a project in its own sandbox, and follow any help", "boot", "fresh")
    boot.add_argument("--fresh", action="store_true", help="leave out a fix that is not yet published")
    actions.add("stop NAME", "stop that sandbox, and any help", partial(_change, "stop", ()), json=True).set_defaults(
        detach=True
    )
    own_try = add("help NAME", "start help with a failed boot, without using an automatic try", "help", "hint")
    own_try.add_argument("hint", metavar="HINT", nargs="?", help="what the helper should know")
    add("accept NAME FIX", "let the steps of the repair session FIX reach public hosts", "accept", "fix")
    add("install NAME", "publish the change that makes a project boot unaided", "publish")


def _path(options: Namespace) -> str:
    return path_of("projects", options.name, "sandbox")


def _plan(api: Api, options: Namespace) -> None:
    (print_json if options.json else _describe_plan)(api.get(f"{_path(options)}/plan"))


def _show(api: Api, options: Namespace) -> None:
    _report(options, api.get(_path(options)))


def _change(route: str, fields: Sequence[str], api: Api, options: Namespace) -> None:
    body = {field: getattr(options, field) for field in fields}
    view = api.write("POST", f"{_path(options)}/{route}", body or None)
    if options.detach:
        return _report(options, view)
    view = _follow(api, _path(options), view, quiet=options.json)
    _report(options, view)
    is_published = view["install"] and view["install"]["outcome"] == "completed"
    if not (is_published if route == "publish" else view["state"] == "ready"):
        sys.exit(1)
    return None


def _follow(api: Api, path: str, view: Json, *, quiet: bool) -> Json:
    """Show each boot and each try, until nothing more is under way."""
    shown = set()
    while view["help"] or view["state"] == "booting" or (view["install"] and not view["install"]["outcome"]):
        session = (view["help"] or view)["session"]
        if session in shown or not (view["help"] or view["state"] == "booting") or not _exists(api, session):
            time.sleep(POLL_SECONDS)
        else:
            shown.add(session)
            title = f"Help from the {view['help']['kind'].replace('_', ' ')}" if view["help"] else BOOT
            _show_session(api, session, title, quiet=quiet)
        view = api.get(path, patience=None)
    return view


def _exists(api: Api, session: str) -> bool:
    try:
        return bool(api.get(session_path(session), patience=None))
    except Problem as problem:
        if problem.code != "session_not_found":
            raise
        return False


def _show_session(api: Api, session: str, title: str, *, quiet: bool) -> None:
    with Screen(sys.stdout) as screen:
        progress = Progress(screen)
        notice(f"{title}: session {session}", BOLD)
        for records in api.follow(session, 0):
            for record in map(json.loads, records):
                name = event_name(record)
                if name == "turn_started" and title == BOOT:
                    return
                if name == "prompt_settled":
                    if record["data"]["failure"] and not quiet:
                        screen.line(record["data"]["failure"]["message"], RED)
                    return
                if not quiet:
                    progress.show(name, record["data"])
                if name == "input_requested":
                    screen.end_line()
                    screen.flush()
                    pass_on(api, api.get(session_path(session), patience=None))
            screen.flush()


def _describe_plan(plan: Json) -> None:
    say(f"The steps come from {plan['source']}." if plan["steps"] else "A boot would only check the files out.")
    for step in plan["steps"]:
        say(step["name"], BOLD)
        say(textwrap.indent(step["does"], "  "))
    if plan["missing_secrets"]:
        say(f"The project lacks these secrets: {', '.join(plan['missing_secrets'])}", YELLOW)


def _report(options: Namespace, view: Json) -> None:
    if options.json:
        print_json(view)
        return
    name, state, fix, install = options.name, view["state"], view["fix"], view["install"]
    say(f"{name} is {state}: {view['reason']}", {"ready": GREEN, "failed": RED}.get(state, ""))
    if view["error"]:
        say(view["error"])
    if view["help"]:
        say(f"Follow the help: offshift watch {view['help']['session']}")
    if fix:
        say(f"It boots with an agent's fix: offshift diff {fix['session']}")
        if not fix["accepted"]:
            say(f"To let its steps reach public hosts: offshift project accept {name} {fix['session']}", YELLOW)
    if install and install["outcome"] == "completed":
        where = install["pull_request"] or install["branch"]
        say(f"Install change: {where}" if where else "It boots unaided: nothing to publish.")
    elif install and install["outcome"]:
        say(f"The install change was not published: {install['error'] or install['outcome']}", RED)
