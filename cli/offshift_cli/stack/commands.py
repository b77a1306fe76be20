"""`offshift up`, `down`, `status` and `token`."""

import json
import sys
from argparse import ArgumentTypeError
from contextlib import suppress

from offshift_cli.client.arguments import parser_for
from offshift_cli.main import CommandError
from offshift_cli.stack.local import local_token
from offshift_cli.stack.probes import is_healthy
from offshift_cli.stack.processes import is_alive
from offshift_cli.stack.record import running_stack


def up(argv: list[str]) -> int:
    from offshift_cli.client.api import Api
    from offshift_cli.client.opening import sign_in_link
    from offshift_cli.stack.launcher import launch, launch_detached
    from offshift_cli.stack.plan import DEFAULT_PORT, Plan, parse_port

    def port(text: str) -> int:
        try:
            return parse_port(text)
        except ValueError as error:
            raise ArgumentTypeError(error) from None

    def announce(url: str) -> None:
        print(f"offshift is up at {url}", flush=True)
        # A link in the journal of a system's service would let its readers in.
        if options.detach or sys.stdout.isatty():
            with suppress(CommandError):
                print(f"Sign in with this one-time link: {sign_in_link(Api(url, local_token()))}", flush=True)

    parser = parser_for("up")
    parser.add_argument("--detach", action="store_true", help="return once it is ready, and leave it running")
    parser.add_argument("--port", type=port, help=f"the API's port (default: {DEFAULT_PORT}, or else a free one)")
    parser.add_argument("--separate", action="store_true", help="give each service a process of its own")
    options = parser.parse_args(argv)
    plan = Plan(options.port, options.separate)
    if options.detach:
        announce(launch_detached(plan))
    elif not launch(plan, announce):
        print("It was up already; `offshift down` stops it.")
    return 0


def down(argv: list[str]) -> int:
    from offshift_cli.stack.ownership import stop_stack

    parser_for("down").parse_args(argv)
    print("offshift is down" if stop_stack() else "offshift was not up")
    return 0


def status(argv: list[str]) -> int:
    parser = parser_for("status")
    parser.epilog = "The exit status is 0 if the stack is up, and 1 if it is not."
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(argv)
    record = running_stack()
    processes = []
    for process in record["processes"] if record else ():
        pid = process["pid"] if process["pid"] and is_alive(process["pid"], process["birth"]) else None
        probe = process["probe"]
        processes.append(
            {
                "name": process["name"],
                "pid": pid,
                "healthy": pid is not None and is_healthy(probe),
                "metrics": f"{probe}/metrics" if probe.startswith("http:") else None,
            }
        )
    if options.json:
        print(json.dumps({"url": record and record["url"], "processes": processes}))
    elif record:
        print(f"offshift is up at {record['url']}")
        for row in processes:
            health = "healthy" if row["healthy"] else "not ready"
            print(f"  {row['name']:<10} {row['pid'] or '-':>8}  {health:<9}  {row['metrics'] or ''}".rstrip())
    else:
        print("offshift is not up; `offshift up --detach` starts it")
    return 0 if record else 1


def token(argv: list[str]) -> int:
    parser_for("token").parse_args(argv)
    print(local_token())
    return 0
