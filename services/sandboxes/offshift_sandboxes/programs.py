"""The programs in one sandbox: starting them, following their output, and waiting for what they cause."""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from offshift_contracts.transcript import Output
from offshift_sandboxes.agents.interface import Command
from offshift_sandboxes.backends.interface import Backend
from offshift_sandboxes.link import Link
from offshift_sandboxes.record import Program, Record
from offshift_sandboxes.reporter import Reporter
from offshift_supervisor import wire

ResultT = TypeVar("ResultT", bound=BaseModel)

TAIL_CHARACTERS = 3000
RESULT_CHARACTERS = 2_000_000


class JobFailed(Exception):
    pass


class Programs:
    def __init__(self, record: Record, link: Link, reporter: Reporter, backend: Backend) -> None:
        self._record, self._link, self._reporter, self._backend = record, link, reporter, backend
        self._changed = asyncio.Event()

    def changed(self) -> None:
        self._changed.set()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    def start(self, command: Command, *, lines: bool, keep: bool = False) -> Program:
        """With `keep`, what it leaves running is spared when everything is killed."""
        number = self._record.ordered + 1
        details = {"argv": [*command.argv], "env": {**command.env}, "files": {**command.files}}
        self._link.order("start", number=number, lines=lines, keep=keep, **details)
        return Program(number=number)

    def write(self, program: Program, text: str | None) -> None:
        """None closes its input."""
        self._link.order("write", number=program.number, text=text)

    def kill(self, program: Program | None) -> None:
        """None kills every process in the sandbox that is not kept."""
        self._link.order("kill", number=program and program.number)

    async def run(
        self,
        job: str,
        arguments: Mapping[str, Any],
        env: Mapping[str, str],
        *,
        name: str = "",
        shown: bool = False,
        keep: bool = False,
    ) -> Program:
        """Run a workspace job to its end. Asked again, even by a restarted host, it gives that same run."""
        name = name or job
        if name not in self._record.jobs:
            command = Command(self._backend.command("offshift_supervisor.workspace", job), env)
            program = self._record.jobs[name] = self.start(command, lines=False, keep=keep)
            program.shown = shown
            self.write(program, json.dumps(arguments))
            self.write(program, None)
        program = self._record.jobs[name]
        await self.until(lambda: program.status is not None)
        return program

    async def result(
        self, job: str, arguments: Mapping[str, Any], env: Mapping[str, str], result: type[ResultT]
    ) -> ResultT:
        program = await self.run(job, arguments, env)
        if program.status:
            raise JobFailed(program.stderr.strip() or f"it ended with status {program.status}")
        try:
            return result.model_validate_json(program.stdout)
        except ValidationError:
            raise JobFailed("its result could not be read") from None

    def on_job_frame(self, kind: int, number: int, payload: bytes) -> None:
        for program in self._record.jobs.values():
            if program.number != number:
                continue
            if program.shown and kind in (wire.STDOUT, wire.STDERR):
                self.show(kind, payload)
                # A script's complaint may be on either stream.
                kind = wire.STDERR
            elif kind == wire.STDOUT:
                program.stdout = (program.stdout + payload.decode(errors="replace"))[:RESULT_CHARACTERS]
            self.follow(program, kind, payload)

    def show(self, kind: int, payload: bytes) -> None:
        stream = "stdout" if kind == wire.STDOUT else "stderr"
        self._reporter.transcribe(Output(stream=stream, text=payload.decode(errors="replace")))

    def follow(self, program: Program, kind: int, payload: bytes) -> None:
        if kind == wire.STDERR:
            # Scrubbed before it is cut, or half a secret would be left.
            text = self._reporter.scrubber.scrub(program.stderr + payload.decode(errors="replace"))
            program.stderr = text[-TAIL_CHARACTERS:]
        elif kind == wire.EXITED:
            program.status = int(payload)
            self.changed()
