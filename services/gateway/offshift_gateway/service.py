"""Wiring the gateway. It keeps no session state: its database holds only the callbacks that are due."""

import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp

from offshift_chassis.home import kept_secret
from offshift_chassis.service import Service
from offshift_chassis.tasks import Tasks, every
from offshift_contracts.sign_in import GetVisitor
from offshift_gateway.callbacks import Callbacks
from offshift_gateway.entrance import HEADER_BYTES
from offshift_gateway.front import build_front
from offshift_gateway.preview.serving import Previews
from offshift_gateway.settings import GatewaySettings
from offshift_gateway.watching import Watching

# Longer than proxies keep an idle connection, so that they never send a request on one that is being closed.
IDLE_CONNECTION_SECONDS = 75


async def start(service: Service) -> None:
    settings = GatewaySettings()
    key = settings.callback_key or kept_secret("callback-key", lambda: secrets.token_hex(32))
    callbacks = Callbacks(service, service.open_database(settings), key, settings.callback_hosts)
    await callbacks.start()

    async def identify(cookie: str) -> str:
        return (await service.bus.ask(GetVisitor(cookie=cookie))).id

    previews = Previews(service.bus, key, settings.preview_domain, identify)
    service.resources.push_async_callback(previews.close)
    app = build_front(service.bus, callbacks, Watching(service.bus, service.tasks), previews, settings)
    await service.resources.enter_async_context(_serving(app, settings, service.tasks))


@asynccontextmanager
async def _serving(app: ASGIApp, settings: GatewaySettings, tasks: Tasks) -> AsyncIterator[None]:
    """The steps of uvicorn's `serve`, which would take over the process's signals and exit on a taken port."""
    family, _, _, _, address = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)[0]
    config = uvicorn.Config(
        app,
        lifespan="off",
        # With httptools, headers have no size limit, and a request that offers HTTP/2 (Java does) loses its body.
        http="h11",
        h11_max_incomplete_event_size=HEADER_BYTES,
        ws="websockets-sansio",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=IDLE_CONNECTION_SECONDS,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    listening = socket.create_server(address, family=family)
    # Connections inherit this. Without it, a small write can wait 40 ms for the one before to be acknowledged.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    await server.startup([listening])
    # Its `main_loop` wakes ten times a second, and here has only the Date header to keep.
    tasks.spawn(every(1, lambda: server.on_tick(0)))
    try:
        yield
    finally:
        # Event streams never end by themselves, and every client repeats what was not answered.
        for listener in server.servers:
            listener.close()
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        for request in server.server_state.tasks:
            request.cancel()
