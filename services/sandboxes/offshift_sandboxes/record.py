"""All that a host remembers of a sandbox, so that a restarted host carries on exactly where it was.

Nothing leaves for the supervisor or for the log before the record that holds it is saved. So a crash loses only
what nobody has seen, and the supervisor, which was not told to forget those frames, sends them again.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from pydantic import BaseModel, Field

from offshift_chassis.mirror import Start
from offshift_chassis.sealing import Seal
from offshift_contracts.message import Data, Tagged
from offshift_contracts.values import Author, Failure, Question
from offshift_sandboxes.booting.plans import Plan

BOOT_ID = Path("/proc/sys/kernel/random/boot_id").read_text()
# Left beside a record whose sandbox was shut down, so that its files are not those that a power cut left.
SHUT_DOWN_MARK = "shut-down"


class Program(BaseModel):
    """One program that the supervisor was ordered to run."""

    number: int
    stdout: str = ""
    stderr: str = ""
    status: int | None = None
    shown: bool = False


class AgentRecord(BaseModel):
    program: Program
    env: dict[str, str]
    state: Data = {}


class BootRecord(BaseModel):
    deadline: float = 0
    step: str = ""
    done: list[str] = []
    settings: dict[str, Any] | None = None
    variables: dict[str, str] = {}
    plan: Plan = Plan()
    key: str = ""
    is_prebuilt: bool = False
    has_built: bool = False
    is_laid: bool = False


class TurnRecord(BaseModel):
    number: int
    title: str
    author: Author
    deadline: float
    requests: int
    tokens: int
    quota_tokens: int | None = None
    quota: str = ""
    begun: bool = False
    started_over: bool = False
    rejections: int = Field(default=0, description="Times since the last tool call that the model began to reject.")
    is_rejected: bool = False
    questions: dict[str, Question] = {}
    over: bool = False
    answer: str = ""
    failure: Failure | None = None
    kill_all: bool = False


class Record(BaseModel):
    saves: int = 0
    boot_id: str = BOOT_ID

    frames: int = 0
    ordered: int = 0
    orders: list[dict[str, Any]] = Field(default=[], description="Those that the supervisor has not confirmed.")
    reported: int = 0
    reports: list[tuple[int, Tagged]] = Field(default=[], description="Those that the log lacks, with their sizes.")

    boot: BootRecord = Field(default_factory=BootRecord)
    start: Start | None = None
    ready: bool = False
    port: int | None = None
    rescuing: Failure | None = Field(default=None, description="Why it ended, while its turn's work is being saved.")
    ended: bool = False
    jobs: dict[str, Program] = {}
    hosts: list[str] = []
    project_hosts: tuple[str, ...] = ()
    refused_hosts: list[str] = []

    finished_turn: int = 0
    stopped_turn: int = 0
    turn: TurnRecord | None = None
    agent: AgentRecord | None = None
    conversation: str | None = None

    masks: list[str] = []
    passwords: list[str] = Field(default=[], description="Masked too, but may be published: seeds often hold them.")
    held: dict[str, str] = Field(default={}, description="Ends of streams that may be the start of a secret.")
    output_bytes: int = 0
    warnings: list[str] = []


class RecordFile:
    """Two sealed files, written in turn, so that one is whole whenever the process dies.

    They are not synced: a machine that loses them has lost its sandboxes too.
    """

    def __init__(self, directory: Path, seal: Seal) -> None:
        self._paths, self._seal = [directory / f"record-{index}" for index in range(2)], seal
        self._mark = directory / SHUT_DOWN_MARK

    def load(self) -> Record | None:
        records = []
        for path in self._paths:
            with suppress(FileNotFoundError, InvalidTag, ValueError):
                data = path.read_bytes()
                sealed = data[8 : 8 + int.from_bytes(data[:8])]
                records.append(Record.model_validate_json(self._seal.open(sealed, "record")))
        newest = max(records, key=lambda record: record.saves, default=None)
        if newest and newest.turn and newest.boot_id != BOOT_ID and self._mark.exists():
            newest.boot_id = BOOT_ID
            self.save(newest)
        self._mark.unlink(missing_ok=True)
        return newest if newest and newest.boot_id == BOOT_ID else None

    def discard(self) -> None:
        for path in self._paths:
            with suppress(OSError):
                path.unlink()

    def save(self, record: Record) -> None:
        record.saves += 1
        sealed = self._seal.close(record.__pydantic_serializer__.to_json(record), "record")
        # In place: ext4 flushes a file that is replaced or truncated.
        with os.fdopen(os.open(self._paths[record.saves % 2], os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(len(sealed).to_bytes(8) + sealed)
