"""Every error, as an RFC 9457 problem with a stable `code`."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from offshift_contracts.problems import Refusal

MEDIA_TYPE = "application/problem+json"
STATUS_HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}
FAULT = Refusal("internal_error", "the gateway failed; see its log", HTTPStatus.INTERNAL_SERVER_ERROR)


class Problem(BaseModel, extra="allow"):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="For a person.")


def problem_response(refusal: Refusal, headers: Mapping[str, str] | None = None) -> Response:
    status = HTTPStatus(refusal.status)
    problem = Problem(title=status.phrase, status=status, code=refusal.code, detail=refusal.detail, **refusal.fields)
    return Response(problem.model_dump_json(), status, headers or STATUS_HEADERS.get(status), MEDIA_TYPE)


def answer_errors_as_problems(app: FastAPI) -> None:
    for kind in (Refusal, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            return problem_response(error)
        case RequestValidationError():
            return problem_response(Refusal("invalid_request", describe_fields(error.errors(), skip=1)))
        case HTTPException(status_code=status):
            code = HTTPStatus(status).name.lower()
            return problem_response(Refusal(code, f"the API has no such {request.method} route", status), error.headers)
    return problem_response(FAULT)


def describe_fields(errors: Sequence[Any], skip: int = 0) -> str:
    """Names the fields and never their values, which may be secret."""
    return "; ".join(
        f"{'.'.join(map(str, item['loc'][skip:] or item['loc']))[:100]}: {item['msg'].removeprefix('Value error, ')}"
        for item in errors[:5]
    )
