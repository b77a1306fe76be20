"""Which of the gateway's apps answers a request. Each has its own way to tell who is asking."""

import asyncio
import re
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

import structlog
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from offshift_chassis.bus import Bus
from offshift_gateway.app import build_app
from offshift_gateway.callbacks import Callbacks
from offshift_gateway.preview.serving import Previews
from offshift_gateway.settings import GatewaySettings
from offshift_gateway.watching import Watching

API_PATHS = ("/api/", "/healthz/", "/openapi.json/")
A2A_PATHS = ("/a2a/", "/.well-known/agent-card.json/")
_SESSION_PATH = re.compile(r"(?:/api/v1|/calls)?/sessions/([a-z0-9]{1,64})/")


class OnFirstUse:
    """An app whose libraries cost a stack that never serves it no time and no memory."""

    def __init__(self, module: str, build: Callable[[ModuleType], ASGIApp]) -> None:
        self._module, self._build = module, build
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._app:
            module = await asyncio.to_thread(import_module, self._module)
            self._app = self._app or self._build(module)
        await self._app(scope, receive, send)


def build_front(
    bus: Bus, callbacks: Callbacks, watching: Watching, previews: Previews, settings: GatewaySettings
) -> ASGIApp:
    public_url = settings.public_url or None
    api = build_app(bus, callbacks, watching, public_url)
    a2a = OnFirstUse("offshift_gateway.a2a.app", lambda it: it.build_a2a(bus, callbacks, watching, public_url))
    web = OnFirstUse("offshift_gateway.web.app", lambda it: it.build_web(bus, watching, settings, previews))

    async def front(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await WebSocketClose()(scope, receive, send)
        path = f"{scope['path']}/"
        if found := _SESSION_PATH.match(path):
            # Never unbound: the server logs a failure after this returns, and each request has a task of its own.
            structlog.contextvars.bind_contextvars(session=found[1])
        app = api if path.startswith(API_PATHS) else a2a if path.startswith(A2A_PATHS) else web
        return await app(scope, receive, send)

    return previews.around(front)
