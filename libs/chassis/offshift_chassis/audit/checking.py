"""Checking one log of an export, record by record. After its first fault, the rest of a log proves nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import ValidationError

from offshift_chassis import chain
from offshift_chassis.audit.pages import Part
from offshift_chassis.audit.signing import Trust, head_statement
from offshift_contracts.audit import ContentErased
from offshift_contracts.envelope import Record

_ERASURE = b',"type":"%b",' % ContentErased.message_type.encode()


class Fault(NamedTuple):
    kind: str
    detail: str
    log: str | None = None
    position: int | None = None


@dataclass
class _Break:
    """Where the chain broke. What follows in the page tells how."""

    found: int | None
    is_due_one_later: bool = False


class LogCheck:
    def __init__(self, service: str, log: str, trust: Trust | None) -> None:
        self.service, self.log, self._trust = service, log, trust
        self.position, self._hash = 0, chain.GENESIS
        self.erased = self._lines = 0
        self._faults: list[Fault] = []
        self._break: _Break | None = None
        self._is_spoilt = False
        # Erasure, type, data and (if it is of one event alone) position: the first and last that claim it.
        self._claims: dict[tuple[int, str, bytes, int], list[int]] = {}

    @property
    def is_sound(self) -> bool:
        return not (self._is_spoilt or self._break)

    def is_full(self, part: Part) -> bool:
        return self._lines >= part.last - part.after

    def take(self, line: bytes, part: Part) -> None:
        self._lines += 1
        if self._is_spoilt:
            return
        header, last_hash, content = chain.split(line)
        is_due = chain.hash_after(self._hash, header) == last_hash
        if self._break:
            self._break.is_due_one_later |= is_due
        elif not is_due or self.position >= part.last:
            self._break = _Break(chain.position_in(header))
        else:
            self.position, self._hash = self.position + 1, last_hash
            if not chain.matches(header, content):
                self._take_without_content(line, content, part)
            elif _ERASURE in header:
                self._take_erasure(line)

    def close(self, part: Part) -> Iterator[Fault]:
        """The faults of this part, and of the whole log if it ends here."""
        surplus, self._lines = self._lines - (part.last - part.after), 0
        if not self._is_spoilt:
            if self._break:
                self._name_break(self._break, surplus, part)
            elif self.position < part.last:
                self._name_shortfall(part)
            elif part.is_end:
                self._check_claims()
                self._check_head(part)
        faults, self._faults = self._faults, []
        yield from faults

    def _fail(self, kind: str, position: int, detail: str) -> None:
        self._faults.append(Fault(kind, detail, f"{self.service}/{self.log}", position))
        self._is_spoilt = True

    def _name_break(self, broken: _Break, surplus: int, part: Part) -> None:
        due, found = self.position + 1, broken.found
        if surplus > 0 and (broken.is_due_one_later or due > part.last or found != due):
            # One with a fitting hash is taken as due, and shows only when the true one comes.
            position = due if broken.is_due_one_later or not found else min(found, due)
            self._fail("inserted", position, "an event that was not appended stands here")
        elif broken.is_due_one_later:
            self._fail("reordered", due, "this event stands later than it was appended")
        elif surplus < 0 and found is not None and found > due:
            self._fail("removed", due, f"this event is missing; the next is {found}")
        else:
            self._fail("edited", due, "its header is not the one that was appended")

    def _name_shortfall(self, part: Part) -> None:
        if self.position == 0:
            self._fail("missing", 1, "the export listed this log, and its events are not in the file")
        elif part.is_end:
            self._fail("cut", self.position + 1, f"the log stops before this event, and went on to {part.last}")
        else:
            self._fail("removed", self.position + 1, f"the events from here to {part.last} are missing")

    def _take_without_content(self, line: bytes, content: bytes, part: Part) -> None:
        position = self.position
        if content == chain.NO_CONTENT:
            if position not in part.withheld:
                self._fail("blanked", position, "its content is gone, and no erasure is recorded")
        elif erased := chain.erased_content(content):
            kind = chain.type_of(line)
            alone = 0 if kind.startswith("offshift.transcript.") else position
            self._claims.setdefault((erased.by, kind, erased.data, alone), [position, position])[1] = position
            self.erased += 1
        else:
            self._fail("edited", position, "its content is not what was appended")

    def _take_erasure(self, line: bytes) -> None:
        try:
            erasure = ContentErased.model_validate(Record.model_validate_json(line).data)
        except ValidationError:
            return
        for claim, (first, last) in list(self._claims.items()):
            by, kind, data, alone = claim
            left = erasure.remains.get(alone, erasure.blanks.get(kind))
            if by == self.position and left is not None and left.encode() == data:
                del self._claims[claim]
                if outside := [at for at in (first, last) if not erasure.first <= at <= erasure.last]:
                    self._claims[claim] = outside

    def _check_claims(self) -> None:
        if self._claims:
            position = min(positions[0] for positions in self._claims.values())
            self._fail("blanked", position, "its content is replaced, and no recorded erasure says so")

    def _check_head(self, part: Part) -> None:
        head, end = part.head, self.position
        if self._trust is None:
            return
        if head is None:
            self._fail("unsigned", end, "the log has no signed head")
        elif not self._trust.accepts(
            head_statement(self.service, self.log, head.position, head.hash.encode(), head.unsigned), head.signature
        ):
            self._fail("forged", head.position, "the log's head is not signed by a trusted key")
        elif head.position > end:
            self._fail("cut", end + 1, f"the log stops before this event, and was signed up to {head.position}")
        elif head.position < end:
            self._fail("inserted", head.position + 1, "the events from here on come after the signed head")
        elif head.hash.encode() != self._hash:
            self._fail("rewritten", end, "the chain was made anew somewhere up to here: it is not the signed one")
        elif head.unsigned:
            self._fail("unsigned", head.unsigned, "the events up to here were there before anything signed them")
