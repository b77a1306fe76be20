"""Reading from a person: piped text, and lines typed at a terminal."""

import os
import re
import select
import sys
import termios
from collections.abc import Callable
from pathlib import Path

from offshift_cli.client.api import Problem
from offshift_cli.client.terminal import BOLD, Screen

# Above all that the server takes, which knows the exact limits. This one only ends an endless pipe.
PIPED_BYTES = 4 * 1024 * 1024
# A terminal silently drops what is typed past this.
TYPED_BYTES = 4095


class NoLongerNeeded(Exception):
    pass


def read_piped() -> str:
    data = sys.stdin.buffer.read(PIPED_BYTES + 1)
    if len(data) > PIPED_BYTES:
        raise Problem("invalid_request", "standard input is too long: a prompt may have 1 MiB, and a secret 64 KiB")
    return _decoded(data)


def read_file(path: str) -> str:
    """A small text file; `-` is standard input."""
    if path == "-":
        return read_piped()
    try:
        with Path(path).open("rb") as file:
            data = file.read(PIPED_BYTES + 1)
    except OSError as error:
        raise Problem("invalid_request", f"{path} cannot be read: {error.strerror}") from None
    if len(data) > PIPED_BYTES:
        raise Problem("invalid_request", f"{path} is too long: the limit is {PIPED_BYTES:,} bytes")
    return _decoded(data, path)


def can_ask() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    try:
        # A background job that reads its terminal is suspended.
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True


def read_typed(label: str, *, hidden: bool = False, is_needed: Callable[[], bool] = lambda: True) -> str | None:
    """One line, or None for Ctrl-D. While it waits, it asks `is_needed` every second."""
    keyboard = sys.stdin.fileno()
    usual = termios.tcgetattr(keyboard)
    mode = [*usual[:3], usual[3] & ~termios.ECHO if hidden else usual[3], *usual[4:]]
    # Flushing drops what was typed before the question, and afterwards the rest of a pasted secret.
    termios.tcsetattr(keyboard, termios.TCSAFLUSH, mode)
    typed = b""
    try:
        screen = Screen(sys.stderr)
        screen.run("label", label, BOLD)
        screen.flush()
        while not select.select([keyboard], [], [], 1)[0]:
            if not is_needed():
                raise NoLongerNeeded
        typed = os.read(keyboard, TYPED_BYTES + 1)
        has_more_lines = bool(select.select([keyboard], [], [], 0)[0])
    finally:
        termios.tcsetattr(keyboard, termios.TCSAFLUSH, usual)
        if hidden or not typed.endswith(b"\n"):
            print(file=sys.stderr)
    if len(typed) > TYPED_BYTES or has_more_lines:
        raise Problem("invalid_request", "a terminal takes one line of up to 4 kB; give this on standard input")
    return _decoded(typed).removesuffix("\n") if typed else None


def read_secret(name: str) -> str:
    """From a hidden prompt, or else from standard input."""
    if can_ask():
        return as_value(read_typed(f"{name} (hidden): ", hidden=True) or "")
    if sys.stdin.isatty():
        # Reading it would wait without a word, and show what is typed.
        detail = "a hidden prompt needs the foreground, and standard error at the terminal; or use standard input"
        raise Problem("invalid_request", detail)
    return as_value(read_piped())


def as_value(text: str) -> str:
    """Without the blank lines after it. Only one of several lines keeps its last line end, as an SSH key needs."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if (end := text.find("\n", len(text.rstrip()))) < 0:
        return text
    return text[: end + ("\n" in text[:end])]


def _decoded(data: bytes, source: str = "standard input") -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Problem("invalid_request", f"{source} is not UTF-8 (at byte {error.start})") from None
