"""A log's records as the entries that a page shows. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from offshift_contracts import events, reports, transcript
from offshift_contracts.audit import ContentErased
from offshift_contracts.envelope import Record
from offshift_contracts.ids import derived_id
from offshift_contracts.message import Message

# A growing text is rendered anew with each piece, so past this it goes on in a new entry.
JOINED_CHARACTERS = 30_000
JOINED_RECORDS = 4000
_PIECES = (transcript.Text, transcript.Thought, transcript.Output)
_SHOWN = (
    *(transcript.TranscriptEvent, ContentErased, events.NoteAttached),
    *(events.PromptQueued, events.StopRequested, events.InputRequested, events.InputAnswered),
    *(events.Published, events.PromptSettled, events.SandboxReleased),
    *(reports.BootStepStarted, reports.CheckedOut, reports.SandboxReady, reports.SandboxClosed),
    *(reports.HostRefused, reports.ModelFailed, reports.ErrorReported),
)


@dataclass
class Entry:
    """Its position names it on the page. `call` names a tool call, and `under` the call that it belongs in."""

    record: Record
    event: Message
    kind: str
    text: str = ""
    call: str | None = None
    under: str | None = None
    inside: list["Entry"] = field(default_factory=list)

    @property
    def is_piece(self) -> bool:
        return self.kind == "erased" or isinstance(self.event, _PIECES)

    def goes_on_in(self, other: "Entry") -> bool:
        return self.is_piece and (self.kind, self.under) == (other.kind, other.under)


def entry_of(line: bytes) -> Entry | None:
    """None for a record that a page does not show."""
    record = Record.model_validate_json(line)
    if not isinstance(event := record.read(), _SHOWN):
        return None
    if not isinstance(event, transcript.TranscriptEvent):
        return Entry(record, event, event.message_name)
    if record.erased:
        return Entry(record, event, "erased")
    under = event.call if isinstance(event, transcript.ToolResult) else event.parent
    call = derived_id(event.call) if isinstance(event, transcript.ToolCall) else None
    return Entry(record, event, event.message_name, getattr(event, "text", ""), call, under and derived_id(under))


def entries_of(lines: Iterable[bytes]) -> list[Entry]:
    return [entry for line in lines if (entry := entry_of(line))]


def start_of_text(earlier: Sequence[bytes], first: Entry) -> int:
    """The index in `earlier` at which the text that goes on in `first` begins."""
    for index in reversed(range(len(earlier))):
        if (entry := entry_of(earlier[index])) and not entry.goes_on_in(first):
            return index + 1
    return 0


class Transcript:
    """Takes records in order. An entry that is returned again replaces the one before, so a replay doubles nothing."""

    def __init__(self, after: int) -> None:
        self.position = after
        self._growing: Entry | None = None

    @property
    def resume_after(self) -> int:
        """A new transcript that starts here ends with the same entries."""
        return self._growing.record.position - 1 if self._growing else self.position

    def add(self, lines: Sequence[bytes]) -> list[Entry]:
        """The new and changed entries. One whose call is not among them stands alone, for the page to place."""
        self.position += len(lines)
        changed: dict[int, Entry] = {}
        for entry in map(self._joined, entries_of(lines)):
            changed[entry.record.position] = entry
        calls: dict[str | None, Entry] = {}
        outermost: list[Entry] = []
        for entry in changed.values():
            (calls[entry.under].inside if entry.under in calls else outermost).append(entry)
            # One level shows a sub-agent's calls, and the next their results. An agent could nest without end.
            if entry.call and not (entry.under in calls and calls[entry.under].under):
                calls[entry.call] = entry
        return outermost

    def _joined(self, entry: Entry) -> Entry:
        growing = self._growing
        if (
            growing
            and growing.goes_on_in(entry)
            and len(growing.text) + len(entry.text) <= JOINED_CHARACTERS
            and entry.record.position - growing.record.position < JOINED_RECORDS
        ):
            growing.text += entry.text
            return growing
        self._growing = entry if entry.is_piece else None
        return entry
