"""Checking an export line by line, in memory that does not grow with it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from pydantic import ValidationError

from offshift_chassis import chain
from offshift_chassis.audit.checking import Fault, LogCheck
from offshift_chassis.audit.pages import INDEX_START, Index, Part, split_index_line
from offshift_chassis.audit.signing import Trust, index_statement

LINE_BYTES = 256 * 1024 * 1024
_BOM = "\ufeff".encode()


class Unreadable(Exception):
    """Nothing after this point of the file can be judged."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.fault = Fault(kind, detail)


def lines_of(file: IO[bytes]) -> Iterator[bytes]:
    while line := file.readline(LINE_BYTES):
        if len(line) == LINE_BYTES:
            raise Unreadable("unreadable", f"a line is longer than {LINE_BYTES:,} bytes")
        if line := line.removeprefix(_BOM).strip():
            yield line


class Verifier:
    """With no `trust` it checks the chains and no signature. `seen` gets the log and line of each sound record."""

    def __init__(self, trust: Trust | None, seen: Callable[[LogCheck, bytes], None] | None = None) -> None:
        self._trust, self._seen = trust, seen
        self.logs = self.events = self.erased = self.withheld = 0
        self._index: Index | None = None
        self._parts: deque[Part] = deque()
        self._check = LogCheck("", "", trust)

    def faults(self, lines: Iterable[bytes]) -> Iterator[Fault]:
        try:
            for line in lines:
                if line.startswith(INDEX_START):
                    yield from self._close_parts(len(self._parts))
                    self._open_page(line)
                    continue
                if not self._parts:
                    if self._index is None:
                        raise Unreadable("unreadable", "the file does not start as `offshift audit export` writes it")
                    raise Unreadable("inserted", f"{_place(self._index)} lists no events, and a line follows it")
                if len(self._parts) > 1:
                    yield from self._close_parts(self._parts_before(line))
                self._check.take(line, self._parts[0])
                if self._seen and self._check.is_sound:
                    self._seen(self._check, line)
            yield from self._close_parts(len(self._parts))
            if self._index is None:
                raise Unreadable("unreadable", "the file is empty")
            if due := _after(self._index):
                raise Unreadable("cut", f"the file ends before page {due[1]} of the {due[0]} service's logs")
        except Unreadable as error:
            yield error.fault

    def _parts_before(self, line: bytes) -> int:
        """How many of the page's parts end before this line."""
        log = chain.log_of(line)
        for number, part in enumerate(self._parts):
            if part.log == log:
                return number
        return int(self._check.is_full(self._parts[0]))

    def _close_parts(self, count: int) -> Iterator[Fault]:
        for _ in range(count):
            part = self._parts.popleft()
            yield from self._check.close(part)
            self.events += part.last - part.after
            self.withheld += len(part.withheld)
            if part.is_end:
                self.logs += 1
                self.erased += self._check.erased
            self._open_part()

    def _open_part(self) -> None:
        if self._index and self._parts and self._parts[0].after == 0:
            self._check = LogCheck(self._index.service, self._parts[0].log, self._trust)

    def _open_page(self, line: bytes) -> None:
        text, signature = split_index_line(line)
        before = self._index
        which = f"the index after {_place(before)}" if before else "the file's first index"
        if self._trust and not self._trust.accepts(index_statement(text), signature):
            raise Unreadable("forged", f"{which} is not signed by a trusted key: it was changed, or the key is another")
        try:
            index = Index.model_validate_json(text)
        except ValidationError:
            raise Unreadable("unreadable", f"{which} cannot be read") from None
        if index.format != 1 or index.service not in index.services:
            raise Unreadable("unreadable", f"{which} is of a format that this offshift does not know")
        due = _after(before) if before else (index.services[0], 1)
        if due is None or (before and before.export != index.export):
            raise Unreadable("inserted", f"{which} is not part of this export")
        if due != (index.service, index.page):
            detail = f"page {due[1]} of the {due[0]} service's logs is not in its place, where {_place(index)} stands"
            raise Unreadable("missing", detail)
        self._index, self._parts = index, deque(index.parts)
        self._open_part()


def _after(index: Index) -> tuple[str, int] | None:
    """The service and number of the page that follows."""
    if not index.is_last:
        return index.service, index.page + 1
    later = index.services[index.services.index(index.service) + 1 :]
    return (later[0], 1) if later else None


def _place(index: Index) -> str:
    return f"page {index.page} of the {index.service} service's logs"
