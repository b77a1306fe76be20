"""The templates, and the filters that they share. Every value is escaped unless it is `Markup`."""

import json
import re
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from offshift_contracts.ids import new_id
from offshift_gateway.web.markup import markdown

HERE = Path(__file__).parent
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")


def sentence(text: str) -> str:
    """A refusal's or a failure's words, to stand alone."""
    first, _, _ = text.partition(" ")
    text = text[:1].upper() + text[1:] if first.isalpha() and first != "offshift" else text
    return text if "\n" in text or text.endswith((".", "?", "!")) else f"{text.rstrip(':')}."


def _with_code(text: str) -> Markup:
    """Plain text, but for what stands between backticks."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0:
        return escape(text)
    return Markup().join(Markup("<code>{}</code>").format(each) if at % 2 else each for at, each in enumerate(pieces))


def _when(time: datetime, style: str = "ago") -> Markup:
    """`static/times.js` rewrites it for the reader's zone, as `ago`, `clock` or `full`."""
    time = time.astimezone(UTC)
    tag = Markup('<time datetime="{}" data-style="{}">{} UTC</time>')
    return tag.format(time.isoformat(timespec="seconds"), style, f"{time:%Y-%m-%d %H:%M}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


templates = Environment(
    loader=FileSystemLoader([HERE / "templates", HERE / "projects" / "templates"]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {"markdown": markdown, "sentence": sentence, "with_code": _with_code, "when": _when}
templates.filters |= {"number": "{:,}".format, "counted": _counted}
templates.filters["without_escapes"] = lambda text: _TERMINAL_ESCAPE.sub("", text)
templates.filters["as_json"] = lambda value: json.dumps(value, indent=2, ensure_ascii=False)
templates.globals["new_id"] = new_id


def render(template: str, /, **values: Any) -> Markup:
    return Markup(templates.get_template(template).render(values))


def page(request: Request, template: str, status: int = HTTPStatus.OK, /, **values: Any) -> HTMLResponse:
    """The template is also given `visitor`, who is None when signed out, and `path`."""
    frame = {"visitor": getattr(request.state, "visitor", None), "path": request.scope["path"]}
    return HTMLResponse(render(template, **frame | values), status)
