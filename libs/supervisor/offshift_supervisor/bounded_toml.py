"""TOML from anyone. `tomllib` takes a time that grows with the square of a key's parts, so those are counted first."""

import re
import tomllib
from typing import Any

KEY_PARTS = 16
MOST_MARKS = 100_000
# Each also matches when it is not closed, so that a broken file is read once.
_TEXT = re.compile(
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'''
    r"""|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*""",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"\.(?:[^.,=\n]*+\.){{{KEY_PARTS - 1}}}")


def parse_toml(text: str) -> dict[str, Any]:
    """Raises a `ValueError` that names the cause."""
    text = re.sub(r"\r\n?", "\n", text)
    bare = _TEXT.sub("", text)
    if sum(map(bare.count, ".[{")) > MOST_MARKS:
        raise ValueError(f"it has more than {MOST_MARKS:,} tables and lists")
    if _LONG_KEY.search(bare):
        raise ValueError(f"a key has more than {KEY_PARTS} dotted parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
