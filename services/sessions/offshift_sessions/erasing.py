"""What an erasure takes from a session's events. Words go; ids, counts, commits and who did what stay."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from offshift_contracts import transcript
from offshift_contracts.audit import ERASED, ContentErased
from offshift_contracts.envelope import Record
from offshift_contracts.events import PromptQueued, SessionStarted

# Under these names, at any depth. A branch is named after the session's title.
_WORDS = frozenset(
    {"title", "text", "answer", "value", "choices", "message", "instructions", "branch"}
    | {"diffstat", "files", "steps", "label", "result"}
)
_PICTURES = frozenset({"before", "after"})


def _blanks() -> dict[str, str]:
    events = (
        transcript.Text(text=""),
        transcript.Thought(text=""),
        transcript.ToolCall(call="", tool="", title=""),
        transcript.ToolResult(call="", text=""),
        transcript.Plan(steps=()),
        transcript.Output(stream="", text=""),
    )
    return {event.message_type: event.model_dump_json() for event in events}


def plan(lifecycle: Sequence[Record], end: int, positions: Collection[int] | None, reason: str) -> list[ContentErased]:
    """One erasure for each run of the positions and their copies, or one of everything."""
    remains, taken = {}, {}
    for record in lifecycle:
        words: set[str] = set()
        if not record.erased and record.type != ContentErased.message_type:
            left = _without_words(record.data, words)
            if left != record.data:
                remains[record.position], taken[record.position] = json.dumps(left, separators=(",", ":")), words
    runs = [(1, end)] if positions is None else list(_runs({*positions, *_copies(lifecycle, taken, positions)}))
    return [
        ContentErased(
            first=first,
            last=last,
            remains={position: left for position, left in remains.items() if first <= position <= last},
            blanks=_blanks(),
            reason=reason,
        )
        for first, last in runs
    ]


def _without_words(value: Any, taken: set[str], is_words: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            name: None
            if name in _PICTURES and not is_words
            else _without_words(inner, taken, name in _WORDS or (is_words and isinstance(inner, str)))
            for name, inner in value.items()
        }
    if isinstance(value, list):
        return [_without_words(inner, taken, is_words) for inner in value]
    if is_words and isinstance(value, str) and value:
        taken.add(value)
        return ERASED
    return value


def _copies(lifecycle: Sequence[Record], taken: Mapping[int, set[str]], positions: Collection[int]) -> set[int]:
    """The events into which offshift itself copied words of these: an answer, or the title and the branch."""
    chosen = set(positions)
    openers = (SessionStarted.message_type, PromptQueued.message_type)
    opening = {record.position for record in lifecycle[:2] if record.type in openers}
    words = {word for position in chosen for word in taken.get(position, ())}
    copies = {position for position, its in taken.items() if its & words}
    if opening & chosen:
        copies |= opening | {record.position for record in lifecycle if record.data.get("branch")}
    return copies


def _runs(positions: set[int]) -> Iterator[tuple[int, int]]:
    for first in sorted(position for position in positions if position - 1 not in positions):
        last = first
        while last + 1 in positions:
            last += 1
        yield first, last
