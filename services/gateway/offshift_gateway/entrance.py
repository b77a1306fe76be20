"""What every request passes before its route: the bearer token, then the size and syntax of its body."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from offshift_chassis.bus import Bus
from offshift_chassis.json_size import has_more_values
from offshift_contracts import limits
from offshift_contracts.access import Authenticate
from offshift_contracts.problems import Refusal
from offshift_gateway.problems import problem_response

OPEN_PATHS = frozenset({"/healthz"})
HEADER_BYTES = 64 * 1024
# JSON may spell one byte of a prompt with six.
BODY_BYTES = 7 * limits.PROMPT_BYTES
# Validation describes every wrong one, on the event loop.
MOST_VALUES = 20_000


class RequireToken:
    """Middleware rather than a dependency, so that no route can forget it and no stranger's body is read."""

    def __init__(self, app: ASGIApp, bus: Bus) -> None:
        self._app, self._bus = app, bus

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in OPEN_PATHS:
            try:
                scope["user"] = (await self._bus.ask(Authenticate(token=bearer_token(scope)))).id
            except Refusal as refusal:
                return await problem_response(refusal)(scope, receive, send)
        return await self._app(scope, receive, send)


def bearer_token(scope: Scope) -> str:
    scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not 0 < len(token.strip()) <= limits.SECRET_CHARACTERS:
        detail = "send `Authorization: Bearer TOKEN`; `offshift token` prints the local one"
        raise Refusal("unauthorized", detail, HTTPStatus.UNAUTHORIZED)
    return token.strip()


class JsonRequest(Request):
    """A request whose body is bounded, and parsed strictly: `json.loads` would let lone surrogates through."""

    async def load(self) -> None:
        body = self._body = await bounded_body(self)
        if not body:
            return
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            detail = "send the body with `Content-Type: application/json`"
            raise Refusal("unsupported_media_type", detail, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        try:
            self._json = parse_json(body)
        except ValueError as error:
            raise Refusal("invalid_json", f"the body is not valid JSON: {error}", HTTPStatus.BAD_REQUEST) from None


def parse_json(data: bytes) -> Any:
    if has_more_values(data, MOST_VALUES):
        detail = f"JSON may have {MOST_VALUES:,} values"
        raise Refusal("body_too_large", detail, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    return from_json(data.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)


async def bounded_body(request: Request) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            _check_size(len(body))
    except ClientDisconnect:
        raise Refusal("invalid_json", "the body was cut short", HTTPStatus.BAD_REQUEST) from None
    return bytes(body)


def _check_size(size: int) -> None:
    if size > BODY_BYTES:
        detail = f"a body may have {BODY_BYTES:,} bytes, and a prompt {limits.PROMPT_BYTES:,}"
        raise Refusal("body_too_large", detail, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def load_and_handle(request: Request) -> Response:
            if session := request.path_params.get("session"):
                structlog.contextvars.bind_contextvars(session=session[:64])
            if self.body_field:
                request = JsonRequest(request.scope, request.receive)
                await request.load()
            return await handle(request)

        return load_and_handle
