"""Masking secret values in text, bytes, JSON and streams, also where a program has encoded them."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

from offshift_chassis.needles import PIECE_LENGTH, SAFE_LENGTH, Needles, Span, decode, encode, needles_of

MASK = "[redacted]"
_LINE_BREAK = re.compile(rb"(\n|\r\n|\\n|\\r\\n)")
_BASE64_WRAP = re.compile(rb"(?<=[A-Za-z0-9+/]{60})(\r?\n|\r\Z)")
_JSON_START = re.compile(rb'\s*[\[{"]')
_JSON_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')
_BLOCK_BYTES = 32 * 1024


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
        self._needles = Needles()
        self._longest = 0
        for value in values:
            self.add(value)

    def __bool__(self) -> bool:
        return bool(self._longest)

    def add(self, value: str) -> None:
        for needle in needles_of(value):
            self._needles.add(needle)
            self._longest = max(self._longest, len(needle))

    def scrub(self, text: str) -> str:
        """A JSON document stays one: there, a short value is masked only inside strings."""
        return decode(self.scrub_bytes(encode(text))) if self else text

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
        data = encode(text)
        spans = [span for block in self._find(data) for span in block]
        cut = len(data) if final else self._unfinished(data)
        cut = min([cut, *(start for start, end in spans if end > cut)])
        ready = _masked(data[:cut], [(start, min(end, cut)) for start, end in spans if start < cut])
        return decode(ready), decode(data[cut:])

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
