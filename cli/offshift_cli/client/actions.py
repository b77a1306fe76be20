"""What the commands that have actions share, as in `offshift project add`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence

from offshift_cli.client.api import Api, Json
from offshift_cli.client.arguments import add_json_option, parser_for
from offshift_cli.client.results import print_json
from offshift_cli.client.terminal import say


class Actions:
    def __init__(self, command: str) -> None:
        self._parser = parser_for(command)
        self._actions = self._parser.add_subparsers(metavar="ACTION", required=True)

    def add(
        self, usage: str, summary: str, act: Callable[[Api, Namespace], None], *, json: bool = False
    ) -> ArgumentParser:
        """`usage` is the action's name and then its arguments, such as `add NAME REPO`."""
        name, *arguments = usage.split()
        parser = self._actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        parser.set_defaults(act=act)
        for argument in arguments:
            parser.add_argument(argument.lower(), metavar=argument)
        if json:
            add_json_option(parser)
        return parser

    def run(self, argv: list[str]) -> int:
        options = self._parser.parse_args(argv)
        options.act(Api.find(start=True), options)
        return 0


def report(options: Namespace, reply: Json, text: str) -> None:
    if options.json:
        print_json(reply)
    else:
        say(text)


def table(rows: Iterable[Sequence[str]]) -> str:
    cells = list(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
