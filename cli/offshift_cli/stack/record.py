"""What the launcher writes down about the stack, for the other commands and for its own successor."""

import json
from pathlib import Path
from typing import TypedDict, cast

from offshift_chassis.home import state_directory
from offshift_cli.stack.processes import is_alive


class ProcessRecord(TypedDict):
    name: str
    pid: int | None
    birth: str | None
    stop_signal: int
    probe: str


class StackRecord(TypedDict):
    pid: int
    birth: str | None
    ready: bool
    url: str
    nats_url: str
    database_url: str
    processes: list[ProcessRecord]


def run_directory() -> Path:
    return state_directory() / "run"


def record_path() -> Path:
    return run_directory() / "stack.json"


def read_record() -> StackRecord | None:
    try:
        return cast(StackRecord, json.loads(record_path().read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError):  # A power cut may leave it empty.
        return None


def running_stack() -> StackRecord | None:
    record = read_record()
    return record if record and is_alive(record["pid"], record["birth"]) else None


def write_record(record: StackRecord) -> None:
    draft = record_path().with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(record))
    draft.replace(record_path())
