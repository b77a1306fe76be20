"""`offshift audit`."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from offshift_cli.client.api import Api, Json, session_path, with_query
from offshift_cli.client.arguments import add_json_option, parser_for
from offshift_cli.client.terminal import say
from offshift_cli.main import CommandError

ERASE_SECONDS = 300


def audit(argv: list[str]) -> int:
    parser = parser_for("audit")
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add(name: str, summary: str, act: Callable[[Namespace], int]) -> ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        action.set_defaults(act=act)
        return action

    export = add("export", "print logs and their signed heads as JSON Lines", _export)
    export.add_argument("session", metavar="SESSION", nargs="?", help="by default, every log of every service")
    project = export.add_mutually_exclusive_group()
    project.add_argument("--project", metavar="NAME", help="only this project's logs")
    project.add_argument("--project-id", metavar="ID", help="the same, for a project that was deleted")
    export.add_argument("--person", metavar="NAME", help="only the logs in which this person acted or is named")
    export.add_argument("--since", metavar="TIME", type=_time, help="from this time, such as 2026-05-01T09:30; UTC")
    export.add_argument("--until", metavar="TIME", type=_time, help="up to this time, and not including it")

    verify = add("verify", "check an export, with no server", _offline("verify"))
    verify.add_argument("file", metavar="FILE", type=Path)
    verify.add_argument(
        "--key", action="append", help="a trusted public key, or a file of them; by default this server's"
    )
    verify.add_argument("--allow-unsigned", action="store_true", help="accept events from before logs were signed")
    add_json_option(verify)

    replay = add("replay", "print each session of an export as its log leaves it, with no server", _offline("replay"))
    replay.add_argument("file", metavar="FILE", type=Path)
    replay.add_argument("--at", metavar="N", type=_position, help="stop after the event at this position")
    replay.add_argument("--log", metavar="NAME", help="only this session, or `directory` or `keys`")

    add("key", "print the public key that verifies this server's exports", _offline("key"))

    erase = add("erase", "erase a session's content and saved work for good, and close it", _erase)
    which = erase.add_mutually_exclusive_group(required=True)
    which.add_argument("session", metavar="SESSION", nargs="?")
    which.add_argument("--older-than", metavar="DAYS", type=float, help="every session that has been quiet this long")
    erase.add_argument("--at", metavar="N", type=_position, nargs="+", action="extend", help="only these events")
    erase.add_argument("--reason", default="", help="why; the log keeps this for good")

    options = parser.parse_args(argv)
    return int(options.act(options))


def _offline(name: str) -> Callable[[Namespace], int]:
    """These need the services' libraries, which the others are quicker without."""
    return lambda options: int(getattr(import_module("offshift_cli.audit.offline"), name)(options))


def _time(text: str) -> str:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a time such as 2026-05-01 or 2026-05-01T09:30") from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).isoformat()


def _position(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,17}", text):
        raise ArgumentTypeError(f"{text!r} is not a position; they count from 1")
    return int(text)


def _export(options: Namespace) -> int:
    whose = {name: getattr(options, name) for name in ("project", "project_id", "person")}
    if options.session is not None and any(whose.values()):
        raise CommandError("a session is exported whole or by time, not by project or person", 2)
    path = "/audit/export" if options.session is None else session_path(options.session, "export")
    Api.find(start=True).copy(with_query(path, **whose, since=options.since, until=options.until), sys.stdout.buffer)
    return 0


def _erase(options: Namespace) -> int:
    if options.at and options.session is None:
        raise CommandError("--at needs a SESSION", 2)
    api, body = Api.find(start=True), {"reason": options.reason}
    if options.session is not None:
        path = session_path(options.session, "erase")
        _tell(api.write("POST", path, body | {"positions": options.at}, timeout=ERASE_SECONDS))
        return 0
    body["days"], count = options.older_than, 0
    while True:
        reply = api.write("POST", "/audit/erase", body, timeout=ERASE_SECONDS)
        _tell(reply)
        count += len(reply["sessions"])
        if not reply["next"]:
            say(f"Sessions erased: {count}.")
            return 0
        body["after"] = reply["next"]


def _tell(reply: Json) -> None:
    for erased in reply["sessions"]:
        if not erased["events"]:
            say(f"{erased['session']}: there was nothing to erase.")
            continue
        branch = f" Its branch {erased['branch']} is not erased." if erased["branch"] else ""
        say(f"{erased['session']}: erased the content of {erased['events']:,} events, and the saved work.{branch}")
