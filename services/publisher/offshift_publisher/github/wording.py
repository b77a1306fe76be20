"""A pull request's title and body."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from offshift_chassis.github.api import LONGEST_BODY
from offshift_chassis.github.pulls import PullRequest
from offshift_chassis.markdown import harmless, marker, without_mentions
from offshift_contracts.values import Note
from offshift_contracts.work import SavedWork

# Leaves room for what people add around it.
OWN_CHARACTERS = 40_000
DIFFSTAT_LINES = 50
NOTE_ROWS = 40


class Wording(NamedTuple):
    title: str
    start: str
    text: str
    end: str

    @classmethod
    def of(
        cls, session: str, saved: SavedWork, link: str | None, pictures: Mapping[tuple[int, str], str] = {}
    ) -> "Wording":
        where = f"[session `{session}`]({link})" if link else f"session `{session}` (`offshift show {session}`)"
        parts = [f"Made by offshift in {where}."]
        if saved.files_chosen:
            parts.append("A person chose which of the agent's files to publish.")
        elif saved.checkpoint and (lines := saved.checkpoint.changes.diffstat.splitlines()):
            shown = lines if len(lines) <= DIFFSTAT_LINES else [*lines[: DIFFSTAT_LINES - 2], " …", lines[-1]]
            # Indented, so that no file's name can end the block.
            parts.append("\n".join(["```text", *(f"    {line.strip()}" for line in shown), "```"]))
        if saved.note:
            parts.append(_note(saved.note, saved.is_note_current, pictures))
        share = OWN_CHARACTERS // (len(saved.steps) + 1)
        for step in saved.steps:
            parts.append(harmless(f"### {step.title}\n\n{step.answer}", "(Cut; the session has the rest.)", share))
        text = harmless("\n\n".join(parts), "(Cut; the session has the rest.)", OWN_CHARACTERS)
        title = without_mentions(saved.title) or "A change by offshift"
        return cls(title, marker(f"session {session}"), text, marker(f"end {session}"))

    def new_body(self, follows: PullRequest | None) -> str:
        return (f"Follows #{follows.number}.\n\n" if follows else "") + self._own_part

    def within(self, body: str) -> str:
        """`body` with this session's part brought up to date. The rest, or a body without one, is people's own."""
        before, _, rest = body.partition(self.start)
        _, end, after = rest.partition(self.end)
        updated = before + self._own_part + after
        return updated if end and len(updated) <= LONGEST_BODY else body

    @property
    def _own_part(self) -> str:
        return f"{self.start}\n\n{self.text}\n\n{self.end}"


def _note(note: Note, is_current: bool, pictures: Mapping[tuple[int, str], str]) -> str:
    parts = [f"### {_plain(note.title)}", _plain(note.text), "" if is_current else "The work has changed since."]
    table = ["| | Result | Before | After |", "|---|---|---|---|"]
    for number, row in enumerate(note.rows[:NOTE_ROWS]):
        shown = (f"![{side}]({url})" if (url := pictures.get((number, side))) else "" for side in ("before", "after"))
        table.append(f"| {_plain(row.label[:200])} | {_plain(row.result[:200])} | {' | '.join(shown)} |")
    parts.append("\n".join(table) if note.rows else "")
    parts.append(f"The session has {len(note.rows) - NOTE_ROWS} more." if len(note.rows) > NOTE_ROWS else "")
    return "\n\n".join(filter(None, parts))


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~#&!$]", r"\\\g<0>", " ".join(text.split()))
