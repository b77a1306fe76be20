"""Which processes a stack has, and how they find each other."""

import os
import sys
from contextlib import ExitStack, suppress
from typing import NamedTuple

from offshift_chassis.home import state_directory
from offshift_chassis.settings_file import SettingsFileError, read_settings_file
from offshift_cli.main import CommandError
from offshift_cli.stack import BOTS, SERVICES
from offshift_cli.stack.child import Child
from offshift_cli.stack.nats import Nats
from offshift_cli.stack.ports import http_url, reserve_port
from offshift_cli.stack.postgres import Postgres
from offshift_cli.stack.programs import find_program
from offshift_cli.stack.record import run_directory

DEFAULT_PORT = 7420


class Plan(NamedTuple):
    port: int | None = None
    separate: bool = False
    services: tuple[str, ...] = SERVICES


class Parts(NamedTuple):
    servers: list[Child]
    services: list[Child]
    url: str
    nats_url: str
    database_url: str


def assemble(plan: Plan, held: ExitStack) -> Parts:
    """Check the settings and programs, and reserve the ports. Nothing is started."""
    settings = read_settings()
    if "sandboxes" in plan.services:
        find_program("git")
        find_program("bwrap")
    host = settings.get("host", "127.0.0.1")
    port = _gateway_port(host, _port_setting(settings, "port") if plan.port is None else plan.port, held)

    servers: list[Child] = []
    if not (nats_url := settings.get("nats_url")):
        servers.append(nats := Nats(held))
        nats_url = nats.url
    if not (database_url := settings.get("database_url")):
        servers.append(postgres := Postgres(held))
        database_url = postgres.url

    shared = {"HOME": state_directory(), "NATS_URL": nats_url, "DATABASE_URL": database_url, "HOST": host, "PORT": port}
    names = [*plan.services, *configured_bots()] if plan.services else []
    groups = {name: [name] for name in names} if plan.separate else {"services": names}
    metrics_host, first_port = settings.get("metrics_host", "127.0.0.1"), _port_setting(settings, "metrics_port")
    services = []
    for number, (name, members) in enumerate(groups.items() if names else ()):
        metrics_port = _reserve(metrics_host, first_port + number if first_port else 0, held)
        own = {f"OFFSHIFT_{key}": str(value) for key, value in (shared | {"METRICS_PORT": metrics_port}).items()}
        command = python_module("offshift_cli", "serve", *members)
        services.append(Child(name, command, http_url(metrics_host, metrics_port), os.environ | own))
    return Parts(servers, services, http_url(host, port), nats_url, database_url)


def configured_bots() -> list[str]:
    settings = read_settings()
    return [name for name, setting in BOTS.items() if settings.get(setting)]


def python_module(name: str, *arguments: str) -> list[str]:
    # Without -P, a file in the current directory could stand in for a module.
    return [sys.executable, "-P", "-m", name, *arguments]


def read_settings() -> dict[str, str]:
    try:
        from_file = {name: str(value) for name, value in read_settings_file().items()}
    except SettingsFileError as error:
        raise CommandError(str(error), 2) from None
    variables = {name.lower(): value for name, value in os.environ.items() if value}
    return from_file | {name[9:]: value for name, value in variables.items() if name.startswith("offshift_")}


def _port_setting(settings: dict[str, str], name: str) -> int | None:
    try:
        return parse_port(settings[name]) if name in settings else None
    except ValueError as error:
        raise CommandError(f"OFFSHIFT_{name.upper()}: {error}", 2) from None


def parse_port(text: str) -> int:
    if not (text.strip().isdecimal() and int(text) < 2**16):
        raise ValueError(f"{text!r} is not a port number")
    return int(text)


def _gateway_port(host: str, asked: int | None, held: ExitStack) -> int:
    """The port that was asked for; else that of last time, the default, or a free one. 0 skips the default."""
    if asked:
        return _reserve(host, asked, held)
    kept = run_directory() / "port"
    choices = [] if asked == 0 else [DEFAULT_PORT]
    with suppress(FileNotFoundError, ValueError):
        choices.insert(0, parse_port(kept.read_text()))
    for choice in choices:
        with suppress(OSError):
            port = reserve_port(host, choice, held)
            break
    else:
        port = _reserve(host, 0, held)
    kept.write_text(str(port))
    return port


def _reserve(host: str, port: int, held: ExitStack) -> int:
    try:
        return reserve_port(host, port, held)
    except OSError as error:
        raise CommandError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
