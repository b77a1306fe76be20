"""The manual's pages, and the blocks of code in them."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
# In the order in which the README's table leads a reader through them.
LISTED = re.findall(r"\((docs/[\w-]+\.md)\)", README.read_text().partition("## Manual")[2])
PAGES = [README, *(ROOT / name for name in LISTED)]

_BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)? *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    note: str
    language: str
    text: str


def blocks(page):
    return [Block(note, language, textwrap.dedent(text)) for note, language, text in _BLOCK.findall(page.read_text())]


def prose(page):
    return _BLOCK.sub("", page.read_text())


def spans(page):
    """What stands between backticks in the prose."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]
