"""`python -m offshift_contracts.schemas [--check] DIRECTORY`: write the schemas, unless a change is incompatible."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from offshift_contracts.envelope import Envelope, Record
from offshift_contracts.message import MESSAGES, UPCASTERS, Model, next_version
from offshift_contracts.schemas import asyncapi
from offshift_contracts.schemas.compatibility import Schema, incompatibilities

ASYNCAPI = "asyncapi"
DIALECT = "https://json-schema.org/draft/2020-12/schema"
ADVICE = """
Give the class the next `version`, and register an upcaster with `@upcasts("<the old type>")`.
Only for a type that was never released: delete its file instead. Then run `make schemas`."""


def current_schemas() -> dict[str, Schema]:
    models: dict[str, type[Model]] = {"envelope": Envelope, "record": Record, **MESSAGES}
    return {name: {"$schema": DIALECT} | model.model_json_schema() for name, model in models.items()}


def faults(published: dict[str, Schema], current: dict[str, Schema]) -> Iterator[str]:
    for name, schema in published.items():
        if name in current:
            yield from (f"{name}: {change}" for change in incompatibilities(schema, current[name]))
    earlier = {
        f"{name.rpartition('.v')[0]}.v{version}"
        for name, kind in MESSAGES.items()
        for version in range(1, kind.version)
    }
    for name in sorted((published.keys() - current.keys()) | earlier):
        latest = name
        while latest in UPCASTERS:
            latest = next_version(latest)
        if latest == name or latest not in MESSAGES:
            yield f"{name}: no upcaster leads from it to a type of today"


def main() -> None:
    parser = argparse.ArgumentParser("python -m offshift_contracts.schemas")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    parser.add_argument("directory", type=Path)
    options = parser.parse_args()
    on_disk = {path.stem: json.loads(path.read_bytes()) for path in sorted(options.directory.glob("*.json"))}
    current = current_schemas()
    if found := list(faults({name: schema for name, schema in on_disk.items() if name != ASYNCAPI}, current)):
        sys.exit("\n".join(["Incompatible changes to the contracts:", *found, ADVICE]))
    current[ASYNCAPI] = asyncapi.document([MESSAGES[name] for name in sorted(MESSAGES)])
    stale = [name for name, schema in current.items() if on_disk.get(name) != schema]
    if stale and options.check:
        sys.exit(f"Out of date: {', '.join(stale)}. Run `make schemas`.")
    options.directory.mkdir(exist_ok=True)
    for name in stale:
        (options.directory / f"{name}.json").write_text(json.dumps(current[name], indent=1) + "\n")


if __name__ == "__main__":
    main()
