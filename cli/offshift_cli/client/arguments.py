"""What the client commands' argument parsers share."""

from argparse import ArgumentParser

from offshift_cli.main import COMMANDS


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object, and nothing else")


def parser_for(command: str, *, session: bool = False, json: bool = False) -> ArgumentParser:
    parser = ArgumentParser(prog=f"offshift {command}", description=COMMANDS[command][1], allow_abbrev=False)
    if session:
        parser.add_argument("session", metavar="SESSION")
    if json:
        add_json_option(parser)
    return parser
