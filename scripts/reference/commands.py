"""The command reference, from each command's own parser."""

from argparse import Action, ArgumentParser, _SubParsersAction
from collections.abc import Iterator
from contextlib import suppress
from unittest.mock import patch

from offshift_cli.main import COMMANDS, main

from .markdown import code, described


class _Built(Exception):
    pass


def parser_of(command: str) -> ArgumentParser:
    """A command builds its parser as it runs, so it is run up to the moment at which it would parse."""
    built: list[ArgumentParser] = []

    def stop(parser: ArgumentParser, _: object) -> None:
        built.append(parser)
        raise _Built

    stopping = patch.multiple(ArgumentParser, parse_args=stop, parse_intermixed_args=stop)
    with stopping, patch("sys.argv", ["offshift", command, "--help"]), suppress(_Built):
        main()
    return built[0]


def reference() -> str:
    index = ", ".join(f"[`{name}`](#{name})" for name in COMMANDS)
    return "\n\n".join([f"The commands are {index}.", *(block for command in COMMANDS for block in _section(command))])


def _section(command: str) -> Iterator[str]:
    yield f"## {command}"
    for parser, summary in forms(parser_of(command)):
        arguments = [argument for argument in parser._actions if argument.dest != "help"]
        in_line = [argument for argument in arguments if not argument.option_strings or argument.dest == "json"]
        usage = " ".join([parser.prog, *map(_usage, sorted(in_line, key=lambda each: bool(each.option_strings)))])
        yield f"**`{usage}`**: {summary}. {parser.epilog or ''}".rstrip()
        explained = [each for each in arguments if each.dest != "json" and (each.option_strings or each.help)]
        if explained:
            yield "\n".join(_item(parser, argument) for argument in explained)


def _item(parser: ArgumentParser, argument: Action) -> str:
    name = _name(argument)
    return f"- {code(name)}: {described(f'{parser.prog} {name}', argument.help)}"


def forms(parser: ArgumentParser) -> Iterator[tuple[ArgumentParser, str]]:
    """The command itself, or each of its actions, with its summary."""
    actions = next((each for each in parser._actions if isinstance(each, _SubParsersAction)), None)
    if not actions:
        yield parser, described(parser.prog, parser.description)
        return
    summaries = {choice.dest: choice.help for choice in actions._choices_actions}
    for name, action in actions.choices.items():
        yield action, described(action.prog, summaries.get(name))


def _value(argument: Action) -> str:
    name = str(argument.metavar or "|".join(argument.choices or ()) or argument.dest.upper())
    return f"{name}…" if argument.nargs in ("+", "*") else name


def _name(argument: Action) -> str:
    words = [", ".join(argument.option_strings), "" if argument.nargs == 0 else _value(argument)]
    return " ".join(filter(None, words))


def _usage(argument: Action) -> str:
    return f"[{_name(argument)}]" if argument.option_strings or argument.nargs in ("?", "*") else _name(argument)
