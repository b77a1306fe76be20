"""The commands about a project's scenarios."""

import sys
from argparse import Namespace

from offshift_cli.client.actions import Actions, report, table
from offshift_cli.client.api import Api, Json, path_of
from offshift_cli.client.keyboard import read_file
from offshift_cli.client.terminal import one_line, say


def scenario(argv: list[str]) -> int:
    actions = Actions("scenario")
    actions.add("list PROJECT", "list a project's scenarios", _list, json=True)
    importing = actions.add("import PROJECT FILE", "add the scenarios of a YAML file, all or none", _import, json=True)
    importing.add_argument("--replace", action="store_true", help="change those whose key exists")
    importing.add_argument("--prune", action="store_true", help="remove those that the file lacks")
    actions.add("export PROJECT", "print them as YAML", _export)
    actions.add("remove PROJECT KEY", "remove one", _remove)
    return actions.run(argv)


def _list(api: Api, options: Namespace) -> None:
    reply = api.get(path_of("projects", options.project, "scenarios"))
    rows = [_row(kept["scenario"]) for kept in reply["scenarios"]]
    report(options, reply, table(rows) or f"{options.project} has no scenarios.")


def _row(scenario: Json) -> tuple[str, ...]:
    kind = "model-judged" if scenario["prompt"] else f"{len(scenario['steps'])} steps"
    return scenario["key"], one_line(scenario["group"], 30), kind, one_line(scenario["title"], 80)


def _import(api: Api, options: Namespace) -> None:
    body = {"yaml": read_file(options.file), "replace": options.replace, "prune": options.prune}
    reply = api.write("POST", path_of("projects", options.project, "scenario-file"), body)
    counts = ", ".join(f"{len(keys)} {what}" for what, keys in reply.items() if keys)
    report(options, reply, f"Scenarios: {counts or 'the file has none'}.")


def _export(api: Api, options: Namespace) -> None:
    sys.stdout.buffer.write(api.get(path_of("projects", options.project, "scenario-file"))["yaml"].encode())


def _remove(api: Api, options: Namespace) -> None:
    api.write("DELETE", path_of("projects", options.project, "scenarios", options.key))
    say(f"Removed {options.key}.")
