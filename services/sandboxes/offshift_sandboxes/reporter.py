"""Turns what a sandbox says into reports: scrubbed, bounded and numbered."""

import asyncio

from pydantic_core import from_json, to_json

from offshift_chassis.scrub import Scrubber
from offshift_contracts import limits
from offshift_contracts.message import Event, Tagged
from offshift_contracts.reports import ErrorReported
from offshift_contracts.transcript import Output, Text, Thought, ToolCall, ToolResult, TranscriptEvent
from offshift_contracts.values import Cause, Failure
from offshift_sandboxes.record import Record

BATCH_BYTES = 256 * 1024
# What a report costs beside its own size, so that a batch of tiny ones is bounded too.
OVERHEAD_BYTES = 300


class Reporter:
    def __init__(self, sandbox: str, record: Record, output_limit: int) -> None:
        self.sandbox, self._record, self._output_limit = sandbox, record, output_limit
        self.scrubber = Scrubber([*record.masks, *record.passwords])
        self.due = asyncio.Event()
        self.backlog = sum(size for size, _ in record.reports)
        self._drained, self._batch_bytes = asyncio.Event(), BATCH_BYTES

    def mask(self, secret: str) -> None:
        if secret not in self._record.masks:
            self._record.masks.append(secret)
            self.scrubber.add(secret)

    def mask_password(self, password: str) -> None:
        if password not in self._record.passwords:
            self._record.passwords.append(password)
            self.scrubber.add(password)

    def failure(self, code: str, message: str) -> Failure:
        """Its start says what failed, and its end usually says why."""
        message, half = self.scrubber.scrub(message.encode(errors="replace").decode()), limits.FAILURE_CHARACTERS // 2
        if len(message) > limits.FAILURE_CHARACTERS:
            message = f"{message[:half]}\n{limits.keep_end(message[half:], half)}"
        return Failure(code=code, message=message)

    def start_of(self, text: str, limit: int = limits.EVENT_TEXT_CHARACTERS) -> str:
        """Scrubbed. What is cut off is not looked at, and the start of a secret at the cut goes with it."""
        if len(text) <= limit:
            return limits.keep_start(self.scrubber.scrub(text), limit)
        return self.scrubber.split(text[:limit], final=False)[0][:limit] + limits.keep_start(text, limit)[limit:]

    def report(self, event: Event) -> None:
        """An event that the host made. Any words of the sandbox in it are scrubbed already."""
        self._flush_streams()
        self._add(event)

    def warn(self, code: str, message: str) -> None:
        """Once for each boot or turn."""
        if message not in self._record.warnings and len(self._record.warnings) < 10:
            self._record.warnings.append(message)
            self._add(ErrorReported(sandbox=self.sandbox, failure=self.failure(code, message), fatal=False))

    def note(self, event: Event) -> None:
        """An event that comes in the middle of the output, and so must not cut a secret there in two."""
        self._add(event)

    def transcribe(self, event: TranscriptEvent) -> None:
        if self._record.output_bytes > self._output_limit:
            # What is held back may be the start of a secret whose end is now left out.
            self._record.held.clear()
            message = f"output past {self._output_limit:,} bytes is left out (OFFSHIFT_OUTPUT_BYTES)"
            return self.warn(Cause.OUTPUT_CUT, message)
        if isinstance(event, Text | Thought) and len(event.text) > limits.EVENT_TEXT_CHARACTERS:
            event = event.but(text=self.start_of(event.text))
        result = self.start_of(event.text) if isinstance(event, ToolResult) else ""
        if self.scrubber:
            event = self._scrubbed(event.but(text="") if result else event)
        if isinstance(event, Text | Thought | Output):
            for start in range(0, len(event.text), limits.EVENT_TEXT_CHARACTERS):
                piece = event.text[start : start + limits.EVENT_TEXT_CHARACTERS]
                self._record.output_bytes += self._add(event if piece == event.text else event.but(text=piece))
        else:
            self._record.output_bytes += self._add(event.but(text=result) if result else _bounded(event))
        return None

    def reset_limits(self) -> None:
        self._record.output_bytes, self._record.warnings, self._record.refused_hosts = 0, [], []

    def batch(self, room: int = BATCH_BYTES) -> tuple[Tagged, ...]:
        batch: list[Tagged] = []
        self._batch_bytes = room
        for size, report in self._record.reports:
            if batch and size > room:
                break
            batch.append(report)
            room -= size
        return tuple(batch)

    def confirm(self, reported: int) -> None:
        """The log holds this many reports, and the next one sent follows them."""
        count = max(0, reported - self._record.reported)
        self.backlog -= sum(size for size, _ in self._record.reports[:count])
        del self._record.reports[:count]
        self._record.reported = reported
        self._drained.set()

    async def room(self) -> None:
        """While the log is behind, output waits in the supervisor."""
        while self.backlog > 2 * self._batch_bytes:
            self._drained.clear()
            await self._drained.wait()

    def _add(self, event: Event) -> int:
        size = len(event.__pydantic_serializer__.to_json(event))
        self._record.reports.append((size + OVERHEAD_BYTES, Tagged.of(event)))
        self.backlog += size + OVERHEAD_BYTES
        self.due.set()
        return size

    def _scrubbed(self, event: TranscriptEvent) -> TranscriptEvent:
        if not isinstance(event, Output):
            self._flush_streams(unless=type(event))
        if not isinstance(event, Text | Thought | Output):
            data = event.model_dump(mode="json")
            return event.model_validate({name: self.scrubber.scrub_json(value) for name, value in data.items()})
        event = event.but(parent=event.parent and self.scrubber.scrub(event.parent))
        key = Tagged.of(event.but(text="")).model_dump_json()
        stream = self.scrubber.stream(self._record.held.pop(key, ""))
        event = event.but(text=stream.feed(event.text))
        if stream.held:
            self._record.held[key] = stream.held
        return event

    def _flush_streams(self, unless: type | None = None) -> None:
        for key in list(self._record.held):
            empty = Tagged.model_validate_json(key).read()
            if isinstance(empty, Event) and type(empty) is not unless:
                self._add(empty.but(text=self.scrubber.stream(self._record.held.pop(key)).flush()))


def _bounded(event: TranscriptEvent) -> TranscriptEvent:
    limit = limits.EVENT_TEXT_CHARACTERS
    if isinstance(event, ToolCall) and event.input:
        try:
            # Readers of the log parse only so deep, and this input will be some levels down in their messages.
            encoded = to_json([[[[[[[[event.input]]]]]]]])
            from_json(encoded)
        except ValueError:
            return event.but(input={"cut": "it is nested too deeply"})
        if len(encoded) > limit:
            return event.but(input={"cut": limits.keep_start(to_json(event.input).decode(), limit)})
    return event
