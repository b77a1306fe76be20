"""Other people's Markdown as HTML. Their own HTML stays text, and nothing that they name is loaded."""

from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup

_parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")
_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "link_open": {"rel": "noopener noreferrer nofollow", "target": "_blank"},
    "table_open": {"tabindex": "0"},
    "th_open": {},
    "td_open": {},
}


def _open_tag(self: RendererHTML, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType) -> str:
    token = tokens[index]
    # A column's alignment comes as an inline style, which the pages' policy forbids.
    token.attrs.pop("style", None)
    # Agents link to their files by path, which here would lead to a page of offshift's, or to none.
    if not str(token.attrs.get("href")).lower().startswith(("https://", "http://", "mailto:")):
        token.attrs.pop("href", None)
    token.attrs |= _ATTRIBUTES[token.type]
    return self.renderToken(tokens, index, options, env)


for _kind in _ATTRIBUTES:
    _parser.add_render_rule(_kind, _open_tag)


def markdown(text: str) -> Markup:
    return Markup(_parser.render(text))
