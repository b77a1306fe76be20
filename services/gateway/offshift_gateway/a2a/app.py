"""A2A over HTTP: the open card, and JSON-RPC behind a token."""

import asyncio
import json
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from http import HTTPStatus
from typing import cast

from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from fastapi import Request, Response
from fastapi.responses import JSONResponse
from sse_starlette import EventSourceResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from offshift_chassis.bus import Bus
from offshift_contracts.ids import derived_id
from offshift_contracts.problems import Refusal
from offshift_gateway.a2a.card import RPC_PATH, card_of
from offshift_gateway.a2a.handler import Handler
from offshift_gateway.callbacks import Callbacks
from offshift_gateway.entrance import JsonRequest, RequireToken, bearer_token
from offshift_gateway.permits import Permit, RightsChanges
from offshift_gateway.problems import problem_response
from offshift_gateway.routes.logs import EventStream
from offshift_gateway.watching import Watching

CARD_PATH = "/.well-known/agent-card.json"
CARD_SECONDS = 300
PARSE_ERROR = -32700

Items = AsyncGenerator[dict[str, str]]


def build_a2a(bus: Bus, callbacks: Callbacks, watching: Watching, public_url: str | None) -> ASGIApp:
    changes = RightsChanges(bus)
    for name in ("a2a.server.routes.jsonrpc_dispatcher", "a2a.compat.v0_3.jsonrpc_adapter"):
        logging.getLogger(name).addFilter(_is_our_fault)

    def server_url(request: Request) -> str:
        return (public_url or str(request.base_url)).rstrip("/")

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        request = JsonRequest(scope, receive)
        permit_for = partial(Permit, bus, changes, bearer_token(scope))
        handler = Handler(bus, callbacks.pushes, watching, request.user, server_url(request), permit_for)
        try:
            await request.load()
        except Refusal as refusal:
            await _unreadable(refusal)(scope, receive, send)
            return
        # The SDK would take the person's id for an object of Starlette's.
        del scope["user"]
        # A send can wait for hours. When its caller leaves, the waiting ends and the task goes on.
        answering, leaving = asyncio.ensure_future(_answer(request, handler)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            is_answered = answering.done()
            answering.cancel()
            leaving.cancel()
        if is_answered:
            await answering.result()(scope, receive, send)

    guarded = RequireToken(call, bus)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope), scope["path"].removesuffix("/")
        answer: ASGIApp
        if path == RPC_PATH and request.method == "POST":
            answer = guarded
        elif path in (CARD_PATH, RPC_PATH + CARD_PATH) and request.method in ("GET", "HEAD"):
            answer = _card(request, server_url(request))
        else:
            answer = problem_response(Refusal("not_found", f"A2A has GET {CARD_PATH} and POST {RPC_PATH}", 404))
        await answer(scope, receive, send)

    return app


def _is_our_fault(record: logging.LogRecord) -> bool:
    """The SDK also logs malformed requests with their values, and one may be a secret answer."""
    return str(record.msg).startswith(("Unhandled", "Error during"))


def _card(request: Request, server_url: str) -> Response:
    card = card_of(server_url)
    tag = f'"{derived_id(json.dumps(card, sort_keys=True))}"'
    headers = {"Cache-Control": f"max-age={CARD_SECONDS}", "ETag": tag}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    return JSONResponse(card, headers=headers)


def _unreadable(refusal: Refusal) -> Response:
    if refusal.code != "invalid_json":
        return problem_response(refusal)
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": PARSE_ERROR, "message": refusal.detail}})


async def _answer(request: Request, handler: Handler) -> Response:
    response = await JsonRpcDispatcher(handler, enable_v0_3_compat=True).handle_requests(request)
    if not isinstance(response, EventSourceResponse):
        return _without_echo(response)
    items = cast(Items, response.body_iterator)
    first = await anext(items)
    if handler.frame is None:
        await items.aclose()
        return Response(first["data"], media_type="application/json")
    return EventStream(_frames(first, items, handler), handler.permit)


def _without_echo(response: Response) -> Response:
    """The SDK's account of parameters that it cannot parse quotes them."""
    if b'"error"' not in response.body or "error" not in (answer := json.loads(bytes(response.body))):
        return response
    if answer["error"]["message"].casefold().startswith(("invalid param", "invalid request")):
        answer["error"].pop("data", None)
    return JSONResponse(answer)


async def _frames(first: dict[str, str], items: Items, handler: Handler) -> AsyncGenerator[bytes]:
    def written(item: dict[str, str]) -> bytes:
        assert handler.frame
        answer = json.loads(item["data"])
        # In 0.3 a stream's last status says so, which the SDK leaves out for a question.
        if "final" in answer.get("result", ()):
            answer["result"]["final"] = handler.frame.is_last
        # As ASCII, since some clients also end a line at U+2028 and its kin.
        return f"id: {handler.frame.number}\ndata: {json.dumps(answer)}\n\n".encode()

    async with aclosing(items):
        yield written(first)
        async for item in items:
            yield written(item)
