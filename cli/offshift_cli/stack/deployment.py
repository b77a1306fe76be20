"""`offshift provision`."""

import re
from argparse import ArgumentTypeError
from pathlib import Path

from offshift_chassis.settings import Settings
from offshift_cli.client.arguments import parser_for
from offshift_cli.deployment.directory import Deployment
from offshift_cli.deployment.nodes import CLIENT_PORT, Node
from offshift_cli.main import CommandError
from offshift_cli.stack import BOTS, SERVICES
from offshift_cli.stack.serving import check_settings


def provision(argv: list[str]) -> int:
    parser = parser_for("provision")
    parser.epilog = (
        "OFFSHIFT_DATABASE_URL names the database, as a user who owns it and may create roles."
        " Run this again after an upgrade: it keeps every secret, host and bot."
    )
    parser.add_argument("directory", type=Path, help="gets a state directory for each service, host and NATS node")
    summary = f"a NATS node, as services reach it (port {CLIENT_PORT} by default); give one, or three or more"
    parser.add_argument("--bus", action="append", required=True, type=_node, metavar="HOST[:PORT]", help=summary)
    for option, summary in (
        ("--host", "add a sandbox host"),
        ("--remove-host", "take a host's rights away"),
        ("--bot", "add a bot of your own"),
        ("--remove-bot", "take its rights away"),
    ):
        parser.add_argument(option, action="append", default=[], type=_name, metavar="NAME", help=summary)
    parser.add_argument("--database-host", metavar="HOST", help="where services reach PostgreSQL, if not as you do")
    options = parser.parse_args(argv)
    if len(options.bus) == 2 or len(set(options.bus)) < len(options.bus):
        parser.error("--bus: a cluster needs at least three different nodes, so that two can outvote one")
    if taken := {*SERVICES, *BOTS, "provision", "route", "owner"}.intersection(options.bot):
        parser.error(f"--bot: offshift uses the name {taken.pop()} itself")
    check_settings()
    if not (admin_url := Settings().database_url):
        raise CommandError("set OFFSHIFT_DATABASE_URL, as a user who owns the database and may create roles", 2)

    try:
        deployment = Deployment(options.directory, options.bus)
        deployment.add_services(admin_url, options.database_host)
        for host in (hosts := deployment.set_members("host", options.host, options.remove_host)):
            deployment.add_host(host)
        for bot in deployment.set_members("bot", options.bot, options.remove_bot):
            deployment.add_bot(bot)
        deployment.add_nodes()
    except OSError as error:
        raise CommandError(f"{error.filename or options.directory}: {error.strerror}") from None
    print(f"Provisioned {options.directory}. Sandbox hosts: {', '.join(hosts) or 'none; add one with --host NAME'}.")
    print("Give each NATS node its keys/, and start or reload it.")
    return 0


def _node(text: str) -> Node:
    try:
        return Node.parse(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a host with an optional port, such as bus.example:4222") from None


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]{1,64}", text):
        raise ArgumentTypeError(f"{text!r} is not a name of at most 64 small letters and digits")
    return text
