"""Passing one request or WebSocket to a sandbox's app, through tunnels that are kept for the next."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from contextvars import ContextVar

import aiohttp
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect
from yarl import URL

from offshift_chassis.app_http import AppConnector
from offshift_chassis.bus import Bus
from offshift_chassis.tasks import first_of
from offshift_contracts.places import Place
from offshift_contracts.problems import Refusal
from offshift_contracts.tunnels import APP_UNREACHABLE
from offshift_gateway.entrance import HEADER_BYTES
from offshift_gateway.preview import headers

MESSAGE_BYTES = 16 * 1024 * 1024
GOING_AWAY = 1001
# These describe a close, and may not be sent as one.
_UNSENDABLE_CODES = (0, 1005, 1006, 1015)

_place: ContextVar[Place] = ContextVar("place")


class Forwarder:
    def __init__(self, bus: Bus) -> None:
        self._http = aiohttp.ClientSession(
            connector=AppConnector(bus, _place.get),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            timeout=aiohttp.ClientTimeout(),
            max_field_size=HEADER_BYTES,
        )

    async def close(self) -> None:
        await self._http.close()

    async def forward(self, place: Place, origin: str, scope: Scope, receive: Receive, send: Send) -> None:
        """Raises a `Refusal` if the app fails, also once its answer has begun."""
        _place.set(place)
        # The sandbox's id as the host keeps each sandbox's connections apart.
        path, query = scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
        url = URL.build(scheme="http", host=place.sandbox, path=path, query_string=query, encoded=True)
        try:
            with suppress(ClientDisconnect, WebSocketDisconnect):
                if scope["type"] == "websocket":
                    await self._converse(WebSocket(scope, receive, send), url, origin, place.port or 0)
                else:
                    await self._exchange(Request(scope, receive), send, url, origin, place.port or 0)
        except aiohttp.ClientError:
            raise Refusal(APP_UNREACHABLE, "the app in the sandbox gave no proper answer", 502) from None

    async def _exchange(self, request: Request, send: Send, url: URL, origin: str, port: int) -> None:
        has_body = "transfer-encoding" in request.headers or request.headers.get("content-length", "0") != "0"
        body_read = asyncio.Event()

        async def body() -> AsyncIterator[bytes]:
            async for piece in request.stream():
                yield piece
            body_read.set()

        async def hung_up() -> None:
            if has_body:
                await body_read.wait()
            while (await request.receive())["type"] != "http.disconnect":
                pass

        async def answer() -> None:
            sent, data = headers.for_app(request.headers, origin, port), body() if has_body else None
            async with self._http.request(request.method, url, headers=sent, data=data, allow_redirects=False) as reply:
                passed = headers.for_browser(reply.raw_headers, origin, port)
                await send({"type": "http.response.start", "status": reply.status, "headers": passed})
                async for piece in reply.content.iter_any():
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
            await send({"type": "http.response.body"})

        await first_of(answer(), hung_up())

    async def _converse(self, browser: WebSocket, url: URL, origin: str, port: int) -> None:
        sent, protocols = headers.for_app(browser.headers, origin, port), browser.scope["subprotocols"]
        # aiohttp refuses a message of just the size that it is given.
        async with self._http.ws_connect(url, headers=sent, protocols=protocols, max_msg_size=MESSAGE_BYTES + 1) as app:
            await browser.accept(app.protocol)
            await first_of(_to_app(browser, app), _to_browser(app, browser))


async def _to_app(browser: WebSocket, app: aiohttp.ClientWebSocketResponse) -> None:
    while (message := await browser.receive())["type"] == "websocket.receive":
        text = message.get("text")
        await (app.send_bytes(message["bytes"]) if text is None else app.send_str(text))
    await app.close(code=_sendable(message.get("code")))


async def _to_browser(app: aiohttp.ClientWebSocketResponse, browser: WebSocket) -> None:
    async for message in app:
        if message.type == aiohttp.WSMsgType.TEXT:
            await browser.send_text(message.data)
        elif message.type == aiohttp.WSMsgType.BINARY:
            await browser.send_bytes(message.data)
    # It may have closed first.
    with suppress(RuntimeError):
        await browser.close(_sendable(app.close_code))


def _sendable(code: int | None) -> int:
    return GOING_AWAY if code is None or code in _UNSENDABLE_CODES else code
