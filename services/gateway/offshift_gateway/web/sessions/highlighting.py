"""Lines of code as HTML, coloured while there is time for it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from time import monotonic

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Token, is_token_subtype
from pygments.util import ClassNotFound

COLOURING_SECONDS = 1
# A lexer's patterns can take very long over a long line.
COLOURED_CHARACTERS = 400
_CLASSES = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Literal.String: "string",
    Token.Literal.Number: "constant",
    Token.Name.Builtin: "constant",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Tag: "name",
}
# These would hide or reorder what a reviewer reads.
_UNSEEN = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    return _UNSEEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


@lru_cache(1000)
def _lexer_for(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return None


class Highlighter:
    """For one page."""

    def __init__(self) -> None:
        self._deadline = monotonic() + COLOURING_SECONDS

    def __call__(self, path: str, lines: Sequence[str]) -> list[Markup]:
        lines = [visible(line.removesuffix("\r")) for line in lines]
        may_colour = monotonic() < self._deadline and all(len(line) <= COLOURED_CHARACTERS for line in lines)
        lexer = _lexer_for(path.rpartition("/")[2]) if may_colour else None
        return (lexer and self._coloured(lexer, "".join(f"{line}\n" for line in lines))) or list(map(escape, lines))

    def _coloured(self, lexer: Lexer, text: str) -> list[Markup] | None:
        seen, html = [], []
        for _, kind, value in lexer.get_tokens_unprocessed(text):
            if monotonic() > self._deadline:
                return None
            seen.append(value)
            name = next((name for family, name in _CLASSES.items() if is_token_subtype(kind, family)), None)
            pieces = str(escape(value)).split("\n")
            html.append("\n".join(f'<span class="{name}">{each}</span>' if name and each else each for each in pieces))
        # Some lexers drop what they cannot read.
        return list(map(Markup, "".join(html).split("\n")[:-1])) if "".join(seen) == text else None
