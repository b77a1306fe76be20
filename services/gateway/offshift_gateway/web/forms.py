"""Reading a form and answering it. `static/forms.js` sends every form, so a refused one keeps what was typed."""

from http import HTTPStatus
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.datastructures import ImmutableMultiDict

from offshift_contracts.ids import derived_id, new_id
from offshift_contracts.problems import Refusal
from offshift_gateway.entrance import MOST_VALUES, bounded_body


class Form(ImmutableMultiDict[str, str]):
    def text(self, name: str) -> str:
        """As typed. A browser sends each line end as CRLF, which would break a script."""
        return self.get(name, "").replace("\r\n", "\n")

    def line(self, name: str) -> str | None:
        """Without spaces around it; None if that leaves nothing."""
        return self.text(name).strip() or None

    def secret(self, name: str) -> str:
        """A token is often pasted with a line end. A key of several lines needs its last one."""
        value = self.text(name)
        return value if "\n" in value.rstrip("\n") else value.rstrip("\n")

    def id_for(self, person: str) -> str:
        """The same if this form, with its field `once`, is sent again unchanged."""
        return derived_id(person, self.get("once") or new_id(), repr(self.multi_items()))


async def read_form(request: Request) -> Form:
    try:
        body = (await bounded_body(request)).decode()
        return Form(parse_qsl(body, keep_blank_values=True, errors="strict", max_num_fields=MOST_VALUES))
    except ValueError:
        detail = f"a form must be UTF-8, with at most {MOST_VALUES:,} fields"
        raise Refusal("invalid_form", detail, HTTPStatus.BAD_REQUEST) from None


def is_from_script(request: Request) -> bool:
    return "offshift-script" in request.headers


def done(request: Request, location: str, notice: str = "") -> Response:
    """The form's work is done: go to `location` and show `notice` there. A form with `data-stay` is only cleared."""
    if is_from_script(request):
        return JSONResponse({"location": location, "notice": notice})
    return RedirectResponse(location, HTTPStatus.SEE_OTHER)
