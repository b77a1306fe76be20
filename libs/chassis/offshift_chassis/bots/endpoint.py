"""Where a platform's requests arrive: each is verified, stored, and only then acknowledged."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus

import structlog
from aiohttp import web

from offshift_chassis.bots.platform import Delivery, Forged, Platform
from offshift_contracts.problems import Unavailable

log = structlog.get_logger()

# GitHub's limit, which is the largest.
BODY_BYTES = 25 * 1024 * 1024


@asynccontextmanager
async def serving(
    platform: Platform, accept: Callable[[Delivery], Awaitable[None]], host: str, port: int
) -> AsyncIterator[None]:
    """Takes a POST on any path, so that a proxy in front need not rewrite it."""

    async def handle(request: web.Request) -> web.Response:
        try:
            received = platform.receive(request.headers, await request.read())
        except Forged as error:
            log.warning("delivery_forged", port=port, reason=str(error))
            return web.Response(status=HTTPStatus.UNAUTHORIZED, text=str(error))
        except (ValueError, LookupError, TypeError) as error:
            log.warning("delivery_unreadable", port=port, reason=type(error).__name__)
            return web.Response(status=HTTPStatus.BAD_REQUEST, text="this is not a delivery that the bot can read")
        if isinstance(received, web.Response):
            return received
        if received:
            try:
                await accept(received)
            except Unavailable:
                return web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE, text="the delivery was not stored")
        return web.Response()

    app = web.Application(client_max_size=BODY_BYTES)
    app.router.add_post("/{path:.*}", handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield
    finally:
        await runner.cleanup()
