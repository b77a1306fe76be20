"""Writing to a person: colour on a terminal, and no control sequence that the text brought with it."""

import os
import re
import sys
from typing import TextIO

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"

_LINE_ENDS = re.compile(r"\r+\n?")
# Whole colour, cursor and title sequences, then any other control or text-direction character.
_CONTROLS = re.compile(
    r"\x1b\[[0-?]{0,64}[ -/]?[@-~]|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


def harmless(text: str) -> str:
    return _CONTROLS.sub("", _LINE_ENDS.sub("\n", text))


def one_line(text: str, width: int) -> str:
    line = " ".join(harmless(text[: width * 10]).split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


class Screen:
    """A stream that takes whole lines and running text. Nothing shows before `flush`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_terminal = stream.isatty()
        self._has_colour = self.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._pending: list[str] = []
        self._open_run: str | None = None

    def line(self, text: str, style: str = "") -> None:
        self.run("", text if text.endswith("\n") else text + "\n", style)

    def run(self, kind: str, text: str, style: str = "") -> None:
        """A piece of text. It continues the line that a piece of the same kind left open."""
        if text := harmless(text):
            if self._open_run != kind:
                self.end_line()
            self._open_run = None if text.endswith("\n") else kind
            self._pending.append(f"\x1b[{style}m{text}\x1b[0m" if style and self._has_colour else text)

    def end_line(self) -> None:
        if self._open_run is not None:
            self._open_run = None
            self._pending.append("\n")

    def flush(self) -> None:
        text, self._pending = "".join(self._pending), []
        self._stream.buffer.write(text.encode(self._stream.encoding, "replace"))
        self._stream.buffer.flush()

    def __enter__(self) -> "Screen":
        return self

    def __exit__(self, *_: object) -> None:
        self.end_line()
        self.flush()


def say(text: str, style: str = "") -> None:
    with Screen(sys.stdout) as screen:
        screen.line(text, style)


def notice(text: str, style: str = DIM) -> None:
    with Screen(sys.stderr) as screen:
        screen.line(text, style)
