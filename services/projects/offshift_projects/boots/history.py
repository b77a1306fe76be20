"""What a session's log says of its boot and its work."""

from dataclasses import dataclass, field
from datetime import datetime

from offshift_chassis.bus import Bus
from offshift_chassis.errands import records_of
from offshift_contracts.envelope import Record
from offshift_contracts.events import SessionStarted, TurnStarted
from offshift_contracts.limits import keep_end
from offshift_contracts.reports import BootPlanned, BootStepStarted, CheckedOut, ErrorReported, HostRefused, TurnEnded
from offshift_contracts.transcript import Output
from offshift_contracts.values import Checkpoint

LOG_END_CHARACTERS = 16_000


@dataclass
class History:
    """Of the session's first boot, and its last saved work."""

    started: SessionStarted | None = None
    started_at: datetime | None = None
    base: str | None = None
    planned: BootPlanned | None = None
    turns: int = 0
    saved: Checkpoint | None = None
    outputs: dict[str, list[str]] = field(default_factory=dict)
    printed: list[str] = field(default_factory=list)
    """By the first prompt, if that was a script."""

    @property
    def last_step(self) -> str:
        return next(reversed(self.outputs), "")

    def log_of(self, step: str) -> str:
        return keep_end("".join(self.outputs.get(step, ())), LOG_END_CHARACTERS)

    @property
    def changed_files(self) -> bool:
        """Beyond those of the fix that it started from."""
        seed = self.started.seed if self.started else None
        before = seed.checkpoint.snapshot if seed else None
        return bool(self.saved and self.saved.changes.files and self.saved.snapshot != before)

    def add(self, record: Record) -> None:
        match event := record.read():
            case SessionStarted():
                self.started, self.started_at = event, record.time
            case TurnEnded() | ErrorReported():
                self.saved = event.checkpoint or self.saved
            case TurnStarted():
                self.turns += 1
            case Output(stream="stdout") if self.turns == 1:
                self.printed.append(event.text)
            case _ if self.turns:
                pass
            case CheckedOut():
                self.base = event.commit
            case BootPlanned():
                self.planned = event
            case BootStepStarted():
                self.outputs[event.step] = self.outputs.pop(event.step, [])
            case Output() if self.outputs:
                self.outputs[self.last_step].append(event.text)
            case HostRefused() if self.outputs:
                self.outputs[self.last_step].append(f"\n[offshift refused {event.host}: {event.reason}]\n")


async def read_history(bus: Bus, session: str) -> History:
    history = History()
    async for record in records_of(bus, session):
        history.add(record)
    return history
