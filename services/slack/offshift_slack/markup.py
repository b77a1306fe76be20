"""Between Markdown and Slack's own markup, in which `&`, `<` and `>` are control characters."""

import html
import re

_CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)
_URL = r"https?://(?:(?!&[lg]t;)[^\s|()\[\]*\"])+"
_LINK = re.compile(rf"\[(?P<label>[^\[\]\n]+)\]\((?P<target>{_URL})\)|(?P<bare>{_URL})(?<![.,;:!?'])")
_HEADING = re.compile(r"^#{1,6} +(.+)$", re.MULTILINE)
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
_LANGUAGE = re.compile(r"\A```[\w+-]+\n")
_CONTROL = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def escaped(text: str) -> str:
    return html.escape(text, quote=False)


def to_mrkdwn(markdown: str) -> str:
    """The only control sequences in the result are web links, so it pings nobody."""
    pieces = _CODE.split(escaped(markdown))
    return "".join(_LANGUAGE.sub("```\n", piece) if n % 2 else _prose(piece) for n, piece in enumerate(pieces))


def _prose(text: str) -> str:
    text = _HEADING.sub(lambda found: f"*{found[1].replace('*', '')}*", _BOLD.sub(r"*\1*", text))
    return _LINK.sub(lambda found: f"<{found['bare'] or found['target'] + '|' + found['label']}>", text)


def as_typed(mrkdwn: str) -> str:
    """What a person wrote, from the form in which Slack delivers it."""
    text = _CONTROL.sub(lambda found: _plain(found[1], found[2]), mrkdwn)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _plain(target: str, label: str | None) -> str:
    if target.startswith("#") and label:
        return f"#{label}"
    if target.startswith("!"):
        return label or f"@{target[1:]}"
    # Slack makes links of such words as `setup.py` and `git@example.com`.
    if label and target.removeprefix("http://").removeprefix("mailto:") == label:
        return label
    return f"[{label}]({target})" if label and label != target else target
