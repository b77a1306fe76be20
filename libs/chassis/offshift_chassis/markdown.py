"""Markdown of others that offshift posts."""

import re
from collections.abc import Callable

BREAK = "\N{ZERO WIDTH SPACE}"
_AT = re.compile(r"(?<![A-Za-z0-9])(@|&#0*64;?|&#x0*40;?|&commat;)", re.IGNORECASE)
_MARKER = re.compile(r"<(?=!--\s*/?offshift)")


def marker(name: str) -> str:
    """Hidden on the page, and never in text that went through `harmless`."""
    return f"<!-- offshift {name} -->"


def without_mentions(line: str) -> str:
    return _AT.sub(rf"\1{BREAK}", line)


def harmless(markdown: str, cut_note: str, limit: int, defuse: Callable[[str], str] = without_mentions) -> str:
    """At most `limit` characters that mention nobody and leave no code block open, then `cut_note` if more went.

    `defuse` is given each line that is not code.
    """
    from markdown_it import MarkdownIt

    text = _MARKER.sub(f"<{BREAK}", re.sub(r"\r\n?", "\n", markdown[: limit + 1]).replace("\0", ""))
    lines = text.split("\n")
    # Code mentions nobody, and stays fit to copy. A nested block gets no such trust.
    blocks = MarkdownIt("commonmark").disable("inline").parse(f"{text}\n\n.")
    fences = [(range(*block.map), block.markup) for block in blocks if block.map and _is_fence(block.type, block.level)]
    code = {number for span, _ in fences for number in span}
    text = "\n".join(line if number in code else defuse(line) for number, line in enumerate(lines))
    is_cut = len(text) > limit or len(markdown) > limit
    if is_cut:
        # The last line goes whole if it can: half of one may open or close a block.
        text = text[:limit].rpartition("\n")[0] if "\n" in text[limit // 2 : limit] else text[:limit]
    last = text.count("\n")
    closing = "".join(f"\n{fence[:100]}" for span, fence in fences if last in span and last + 1 in span)
    return text + closing + (f"\n\n{cut_note}" if is_cut else "")


def _is_fence(kind: str, level: int) -> bool:
    return kind == "fence" and level == 0
