"""`offshift doctor`: what this machine lacks, and how to mend it."""

import asyncio
import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

from offshift_chassis.bots.settings import Misconfigured
from offshift_chassis.home import state_directory
from offshift_cli.client.arguments import parser_for
from offshift_cli.main import CommandError
from offshift_cli.stack import SERVICES
from offshift_cli.stack.plan import configured_bots
from offshift_cli.stack.postgres import postgres_account, postgres_programs
from offshift_cli.stack.probes import is_healthy
from offshift_cli.stack.programs import find_program
from offshift_cli.stack.record import running_stack
from offshift_cli.stack.serving import check_settings, start_of, unread_variables

LEAST_FREE_BYTES = 10**9


def doctor(argv: list[str]) -> int:
    parser_for("doctor").parse_args(argv)
    checks: dict[str, Callable[[], object]] = {
        "state": _state_directory,
        "settings": _settings,
        "postgres": _postgres,
        "nats": lambda: find_program("nats-server"),
        "git": lambda: find_program("git"),
        "sandbox": _bubblewrap,
        "agents": _agents,
        "docker": _docker,
        "browser": _browser,
        "stack": _stack,
    }
    with suppress(CommandError):  # A settings file that cannot be read is a fault of its own, above.
        checks |= {name: partial(_bot, name) for name in configured_bots()}
    status = 0
    for name, check in checks.items():
        try:
            print(f"ok     {name:<9} {check()}")
        except (CommandError, Misconfigured, OSError) as error:
            print(f"FAULT  {name:<9} {error}")
            status = 1
    return status


def _state_directory() -> str:
    home = state_directory()
    nearest = next(path for path in (home, *home.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise CommandError(f"cannot write in {nearest}; set OFFSHIFT_HOME to a directory of your own")
    free = shutil.disk_usage(nearest).free
    if free < LEAST_FREE_BYTES:
        raise CommandError(f"{home} has only {free // 10**6} MB free; make room, or move OFFSHIFT_HOME")
    return f"{home}, {free / 10**9:.1f} GB free"


def _settings() -> str:
    for name in SERVICES:
        start_of(name)
    check_settings()
    unread = ", ".join(unread_variables())
    return f"valid, but no service reads {unread}" if unread else "valid"


def _bot(name: str) -> str:
    start_of(name)
    check_settings()
    return str(asyncio.run(import_module(f"offshift_{name}.checkup").check()))


def _postgres() -> str:
    programs, account = postgres_programs(), postgres_account()
    return f"{programs}, run as {account.pw_name}" if account else str(programs)


def _bubblewrap() -> str:
    program = find_program("bwrap")
    tried = subprocess.run(
        [program, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"], capture_output=True, text=True
    )
    if tried.returncode != 0:
        raise CommandError(
            f"{tried.stderr.strip()}. Sandboxes need user namespaces: see the sysctl settings user.max_user_namespaces"
            " and kernel.apparmor_restrict_unprivileged_userns; a container must be privileged"
        )
    return str(program)


def _agents() -> str:
    """Never a fault, since a session fetches its own."""
    from offshift_sandboxes.agents.install import PACKAGES, InstallSettings, is_installed

    try:
        directory = InstallSettings().agent_directory
    except ValueError:
        return "not checked, since a setting is wrong"
    if absent := " ".join(name for name in PACKAGES if not is_installed(name, directory)):
        return f"each is fetched for its first session, or now by `offshift install {absent}`"
    return f"all are in {directory}"


def _docker() -> str:
    """Never a fault, since only sessions that ask for Docker need it."""
    from offshift_sandboxes.backends.checkup import describe_docker

    return describe_docker()


def _browser() -> str:
    """Never a fault, since agents work without one."""
    from offshift_browser.checkup import describe_browser

    return describe_browser()


def _stack() -> str:
    if not (record := running_stack()):
        return "not up; `offshift up` or `offshift run` starts it"
    if unwell := [process["name"] for process in record["processes"] if not is_healthy(process["probe"])]:
        raise CommandError(f"not ready: {', '.join(unwell)}; see {state_directory() / 'logs'}")
    return f"up at {record['url']}"
