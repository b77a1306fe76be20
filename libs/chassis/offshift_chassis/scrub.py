"""Masking secret values in text, bytes, JSON and streams, also where a program has encoded them."""

import base64
import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, Literal
from urllib.parse import quote, quote_plus

MASK = "[redacted]"
# A shorter string turns up by chance, so it is not looked for as a part or a base64 form of a value.
SAFE_LENGTH = 8
# Long forms are found in pieces of this length, which bounds what a stream holds back.
PIECE_LENGTH = 64

Span = tuple[int, int]

_LINE_BREAK = re.compile(rb"(\n|\r\n|\\n|\\r\\n)")
_BASE64_WRAP = re.compile(rb"(?<=[A-Za-z0-9+/]{60})(\r?\n|\r\Z)")
_JSON_START = re.compile(rb'\s*[\[{"]')
_JSON_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_WORDS: tuple[tuple[int, Literal["Q", "I"]], ...] = ((8, "Q"), (4, "I"))
_BLOCK_BYTES = 32 * 1024


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _decode(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def _json_forms(text: str) -> set[str]:
    ascii_only, unicode = json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
    return {ascii_only, unicode, ascii_only.replace("/", "\\/"), unicode.translate(_GO_ESCAPES)}


def _url_forms(data: bytes) -> set[str]:
    forms = {quote(data, safe) for safe in ("", "/", "!*'()")} | {quote_plus(data), quote_plus(data, "*")}
    return forms | {re.sub("%..", lambda escape: escape[0].lower(), form) for form in forms}


def _base64_forms(data: bytes) -> set[str]:
    forms = {base64.b64encode(data + ending).decode() for ending in (b"", b"\n")}
    for before in range(3):
        # Only the characters that the neighbouring bytes have no part in.
        first, last = (before * 8 + 5) // 6, (before + len(data)) * 8 // 6
        forms.add(base64.b64encode(bytes(before) + data).decode()[first:last])
    forms |= {form.replace("+", "-").replace("/", "_") for form in forms}
    return {form for form in forms if len(form) >= SAFE_LENGTH}


def _needles(value: str) -> Iterator[bytes]:
    parts = {value, value.strip()} | {line for line in map(str.strip, value.splitlines()) if len(line) >= SAFE_LENGTH}
    for part in filter(str.strip, parts):
        once = _json_forms(part)
        twice = {form for escaped in once for form in _json_forms(escaped)}
        for form in {part} | once | twice | _url_forms(_encode(part)) | _base64_forms(_encode(part)):
            for start in range(0, len(form) - PIECE_LENGTH, PIECE_LENGTH):
                yield _encode(form[start : start + PIECE_LENGTH])
            yield _encode(form[-PIECE_LENGTH:])


class _Needles:
    """Finds many strings in one pass.

    Wherever a string of 2n-1 bytes or more lies, it covers a whole aligned n-byte word of the data. So the data's
    words are looked up in a table, at C speed, and only the strings that they point to are searched for.
    """

    def __init__(self) -> None:
        self.all: set[bytes] = set()
        self._short: list[bytes] = []
        self._by_word: dict[int, dict[int, list[bytes]]] = {size: {} for size, _ in _WORDS}
        self._sorted: list[bytes] = []

    def add(self, needle: bytes) -> None:
        if needle in self.all:
            return
        self.all.add(needle)
        for size, code in _WORDS:
            if len(needle) >= 2 * size - 1:
                table = self._by_word[size]
                for shift in range(size):
                    words = _words(needle[shift:], size, code)
                    rarest = min(words, key=lambda word: len(table.get(word, ()))) if words[0] in table else words[0]
                    table.setdefault(rarest, []).append(needle)
                return
        self._short.append(needle)

    def find(self, data: bytes) -> Iterator[Span]:
        candidates = set(self._short)
        for size, code in _WORDS:
            if table := self._by_word[size]:
                for word in table.keys() & _words(data, size, code):
                    candidates.update(table[word])
        for needle in candidates:
            start = -1
            while (start := data.find(needle, start + 1)) >= 0:
                yield start, start + len(needle)

    def unfinished(self, data: bytes) -> int:
        """Where the longest tail starts that more data could make into a needle."""
        if len(self._sorted) != len(self.all):
            self._sorted = sorted(self.all)
        for start in range(len(data)):
            following = bisect_right(self._sorted, tail := data[start:])
            if following < len(self._sorted) and self._sorted[following].startswith(tail):
                return start
        return len(data)


def _words(data: bytes, size: int, code: Literal["Q", "I"]) -> Sequence[int]:
    return memoryview(data)[: len(data) - len(data) % size].cast(code)


class _Unwrapped:
    """Data without its line breaks, since `base64` and its kin wrap what they print."""

    def __init__(self, data: bytes, breaks: re.Pattern[bytes]) -> None:
        self._parts = breaks.split(data)
        self.data = b"".join(self._parts[::2])
        self._ends: list[int] = []
        self._dropped: list[int] = []

    def original(self, position: int) -> int:
        if not self._ends:
            self._ends = list(accumulate(map(len, self._parts[::2])))
            self._dropped = [0, *accumulate(map(len, self._parts[1::2]))]
        return position + self._dropped[bisect_right(self._ends, position)]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _masked(data: bytes, spans: Iterable[Span]) -> bytes:
    edges = [0, *(edge for span in _merged(spans) for edge in span), len(data)]
    return MASK.encode().join(data[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


class Scrubber:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._needles = _Needles()
        self._longest = 0
        for value in values:
            self.add(value)

    def __bool__(self) -> bool:
        return bool(self._longest)

    def add(self, value: str) -> None:
        for needle in _needles(value):
            self._needles.add(needle)
            self._longest = max(self._longest, len(needle))

    def scrub(self, text: str) -> str:
        """A JSON document stays one: there, a short value is masked only inside strings."""
        return _decode(self.scrub_bytes(_encode(text))) if self else text

    def scrub_bytes(self, data: bytes) -> bytes:
        if not self or not (spans := _merged(span for block in self._find(data) for span in _merged(block))):
            return data
        if _JSON_START.match(data):
            with suppress(ValueError, RecursionError):
                # Only a check, and long numbers are slow to convert.
                json.loads(data, parse_int=len, parse_float=len)
                return self._masked_document(data, spans)
        return _masked(data, spans)

    def scrub_json(self, value: Any) -> Any:
        """Scrub the strings and keys of nested data."""
        if not self:
            return value
        if isinstance(value, str):
            return self.scrub(value)
        if isinstance(value, dict):
            return {self.scrub_json(key): self.scrub_json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub_json(item) for item in value]
        return tuple(map(self.scrub_json, value)) if isinstance(value, tuple) else value

    def stream(self, held: str = "") -> "ScrubbedStream":
        return ScrubbedStream(self, held)

    def split(self, text: str, *, final: bool) -> tuple[str, str]:
        """The scrubbed start of a stream's `text`, and the rest, which cannot be judged until more has come."""
        if not self:
            return text, ""
        data = _encode(text)
        spans = [span for block in self._find(data) for span in block]
        cut = len(data) if final else self._unfinished(data)
        cut = min([cut, *(start for start, end in spans if end > cut)])
        ready = _masked(data[:cut], [(start, min(end, cut)) for start, end in spans if start < cut])
        return _decode(ready), _decode(data[cut:])

    def _find(self, data: bytes) -> Iterator[list[Span]]:
        """Block by block, which keeps the cost linear and lets other threads run."""
        for offset in range(0, len(data), _BLOCK_BYTES):
            spans = self._find_in_block(data[offset : offset + _BLOCK_BYTES + 2 * self._longest])
            yield [(offset + start, offset + end) for start, end in spans]

    def _find_in_block(self, data: bytes) -> list[Span]:
        spans = list(self._needles.find(data))
        unwrapped = _Unwrapped(data, _LINE_BREAK)
        if len(unwrapped.data) < len(data):
            spans += [
                (unwrapped.original(start), unwrapped.original(end - 1) + 1)
                for start, end in self._needles.find(unwrapped.data)
                if end - start >= SAFE_LENGTH
            ]
        return spans

    def _unfinished(self, data: bytes) -> int:
        def unfinished_in(view: bytes) -> int:
            offset = max(0, len(view) - self._longest)
            return offset + self._needles.unfinished(view[offset:])

        offset = max(0, len(data) - self._longest - 2 * PIECE_LENGTH)
        unwrapped = _Unwrapped(data[offset:], _BASE64_WRAP)
        start = unfinished_in(unwrapped.data)
        wrapped = offset + unwrapped.original(start) if start < len(unwrapped.data) else len(data)
        return min(unfinished_in(data), wrapped)

    def _masked_document(self, document: bytes, spans: list[Span]) -> bytes:
        starts, ends = [start for start, _ in spans], [end for _, end in spans]

        def masked_value(value: re.Match[bytes]) -> bytes:
            touching = spans[bisect_right(ends, value.start()) : bisect_right(starts, value.end() - 1)]
            if not touching:
                return value[0]
            is_string = value[0].startswith(b'"')
            for start, end in touching:
                if end - start >= SAFE_LENGTH and not (is_string and value.start() < start and end < value.end()):
                    return json.dumps(MASK).encode()
            return json.dumps(self.scrub(json.loads(value[0]))).encode() if is_string else value[0]

        return _JSON_VALUE.sub(masked_value, document)


class ScrubbedStream:
    """Scrubs plain text that arrives in chunks. `held` is not scrubbed yet, so keep it as you would a secret."""

    def __init__(self, scrubber: Scrubber, held: str) -> None:
        self._scrubber, self.held = scrubber, held

    def feed(self, text: str) -> str:
        ready, self.held = self._scrubber.split(self.held + text, final=False)
        return ready

    def flush(self) -> str:
        ready, self.held = self._scrubber.split(self.held, final=True)
        return ready
