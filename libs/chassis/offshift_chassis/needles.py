"""The forms in which a secret value may be printed, and finding many of them at once."""

import base64
import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal
from urllib.parse import quote, quote_plus

# A shorter string turns up by chance, so it is not looked for as a part or a base64 form of a value.
SAFE_LENGTH = 8
# Long forms are found in pieces of this length, which bounds what a stream holds back.
PIECE_LENGTH = 64

Span = tuple[int, int]

_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_WORDS: tuple[tuple[int, Literal["Q", "I"]], ...] = ((8, "Q"), (4, "I"))


def encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decode(data: bytes) -> str:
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


def needles_of(value: str) -> Iterator[bytes]:
    parts = {value, value.strip()} | {line for line in map(str.strip, value.splitlines()) if len(line) >= SAFE_LENGTH}
    for part in filter(str.strip, parts):
        once = _json_forms(part)
        twice = {form for escaped in once for form in _json_forms(escaped)}
        for form in {part} | once | twice | _url_forms(encode(part)) | _base64_forms(encode(part)):
            for start in range(0, len(form) - PIECE_LENGTH, PIECE_LENGTH):
                yield encode(form[start : start + PIECE_LENGTH])
            yield encode(form[-PIECE_LENGTH:])


class Needles:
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
