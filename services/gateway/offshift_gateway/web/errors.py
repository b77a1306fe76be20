"""Every error as a page, or as one sentence for a script to show beside its form."""

from http import HTTPStatus
from urllib.parse import quote, urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, RedirectResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from offshift_contracts.problems import Refusal
from offshift_gateway.problems import FAULT
from offshift_gateway.web.forms import is_from_script
from offshift_gateway.web.rendering import page, sentence

NO_PAGE = Refusal("not_found", "there is no such page", HTTPStatus.NOT_FOUND)


def refusal_response(request: Request, refusal: Refusal) -> Response:
    if is_from_script(request):
        return PlainTextResponse(sentence(refusal.detail), refusal.status)
    if refusal.code == "signed_out":
        here = f"{quote(request.scope['path'])}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
        query = f"?{urlencode({'next': here})}" if request.method == "GET" and here != "/" else ""
        return RedirectResponse(f"/sign-in{query}", HTTPStatus.SEE_OTHER)
    return page(request, "error.html", refusal.status, refusal=refusal, phrase=HTTPStatus(refusal.status).phrase)


def answer_errors_as_pages(app: FastAPI) -> None:
    for kind in (Refusal, ValidationError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            refusal = error
        case RequestValidationError() if error.errors()[0]["loc"][0] == "path":
            refusal = NO_PAGE
        case ValidationError() | RequestValidationError():
            refusal = Refusal("invalid_request", _describe(error))
        case HTTPException():
            refusal = NO_PAGE
        case _:
            refusal = FAULT
    return refusal_response(request, refusal)


def _describe(error: ValidationError | RequestValidationError) -> str:
    """Names the fields and never their values, which may be secret."""

    def one(place: tuple[int | str, ...], message: str) -> str:
        is_own_wording = message.startswith("Value error, ") or not place
        return message.removeprefix("Value error, ") if is_own_wording else f"{str(place[-1])[:100]}: {message}"

    return "; ".join(one(item["loc"], item["msg"]) for item in error.errors()[:5])
