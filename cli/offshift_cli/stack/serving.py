"""`offshift serve`: services in this process, against servers that someone else runs."""

from importlib import import_module

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsError

from offshift_chassis.service import MissingSetting, Start, run_services
from offshift_chassis.settings import Settings
from offshift_chassis.settings_file import SettingsFileError
from offshift_cli.client.arguments import parser_for
from offshift_cli.main import CommandError
from offshift_cli.stack import BOTS, SERVICES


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
    kinds: list[type[BaseSettings]] = [Settings]
    for kind in kinds:
        kinds += kind.__subclasses__()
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
