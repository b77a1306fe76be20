"""`offshift serve`: services in this process, against servers that someone else runs."""

import os
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsError

from offshift_chassis.home import state_directory
from offshift_chassis.service import MissingSetting, Start, run_services
from offshift_chassis.settings import Settings
from offshift_chassis.settings_file import SETTINGS_FILE, SettingsFileError, read_settings_file
from offshift_cli.client.arguments import parser_for
from offshift_cli.main import CommandError
from offshift_cli.stack import BOTS, SERVICES

PREFIX = "OFFSHIFT_"
ONLY_VARIABLES = {"home", "url", "token"}


def start_of(name: str) -> Start:
    start: Start = import_module(f"offshift_{name}.service").start
    return start


def serve(argv: list[str]) -> int:
    parser = parser_for("serve")
    parser.epilog = "OFFSHIFT_NATS_URL and OFFSHIFT_DATABASE_URL name the servers."
    known = (*SERVICES, *BOTS)
    parser.add_argument("names", nargs="+", choices=known, metavar="NAME", help=", ".join(known))
    starts = {name: start_of(name) for name in parser.parse_args(argv).names}
    check_settings()
    try:
        run_services(starts)
    except MissingSetting as error:
        raise CommandError(str(error), 2) from None
    except OSError as error:  # Such as a port that is taken.
        raise CommandError(str(error)) from None
    return 0


def check_settings() -> None:
    """Read the settings of every service that is imported. A service reads its own only once its servers are up."""
    for kind in _imported_kinds():
        try:
            kind()
        except ValidationError as error:
            faults = (f"OFFSHIFT_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
            raise CommandError("; ".join(faults), 2) from None
        except SettingsError as error:
            name = str(error).split('"')[1]
            raise CommandError(f"OFFSHIFT_{name.upper()}: {error.__cause__}", 2) from None
        except SettingsFileError as error:
            raise CommandError(str(error), 2) from None
    refuse_unknown_settings()


def refuse_unknown_settings() -> None:
    """A misspelt setting would quietly keep its default."""
    names = set(read_settings_file())
    if unknown := names - (known := _known_settings(names)):
        name = min(unknown)
        hint = "".join(f"; did you mean {close}?" for close in get_close_matches(name, known, n=1))
        raise CommandError(f"{state_directory() / SETTINGS_FILE}: there is no setting {name!r:.100}{hint}", 2)


def unread_variables() -> list[str]:
    """Each with the setting that it resembles. They are not refused, since Compose and Kubernetes set others."""
    names = {name.upper().removeprefix(PREFIX).lower() for name in os.environ if name.upper().startswith(PREFIX)}
    known = _known_settings(names - ONLY_VARIABLES) | ONLY_VARIABLES
    return [
        PREFIX
        + name.upper()
        + "".join(f" (did you mean {PREFIX}{close.upper()}?)" for close in get_close_matches(name, known, n=1))
        for name in sorted(names - known)
    ]


def _known_settings(wanted: set[str]) -> set[str]:
    """Other services are imported only until all that are wanted have been found."""
    known: set[str] = set()
    bots = [bot for bot in BOTS if any(name.startswith(bot) for name in wanted)]
    modules = (f"offshift_{name}.{part}" for part in ("settings", "service") for name in (*bots, *SERVICES))
    for module in (__name__, *modules):
        if find_spec(module):
            import_module(module)
        known.update(field for kind in _imported_kinds() for field in kind.model_fields)
        if wanted <= known:
            break
    return known


def _imported_kinds() -> list[type[BaseSettings]]:
    kinds: list[type[BaseSettings]] = [Settings]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return kinds
