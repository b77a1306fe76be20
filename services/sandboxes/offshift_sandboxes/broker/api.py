"""The HTTP server that a sandbox sees: the model endpoint and the tools."""

import asyncio
import logging
import socket

import structlog
from aiohttp import web

from offshift_sandboxes.broker import limits, tools
from offshift_sandboxes.broker.guest import Guest
from offshift_sandboxes.broker.model import ModelEndpoint, error_reply
from offshift_sandboxes.broker.upstream import Upstream
from offshift_supervisor import layout

log = structlog.get_logger()

# aiohttp logs a malformed request with its bytes. A sandbox must not write to the service's log.
_SILENT = logging.Logger(__name__, logging.CRITICAL)


class _Connection(web.RequestHandler):
    def __init__(self, server: web.Server) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(server, loop=loop, access_log=_SILENT, logger=_SILENT, tcp_keepalive=False)
        self.lost = asyncio.Event()

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self.lost.set()


class Api:
    def __init__(self, guest: Guest, upstream: Upstream) -> None:
        self._guest, self._model = guest, ModelEndpoint(guest, upstream)
        # One at a time, so that a flood of calls takes its turn with other sandboxes' work.
        self._calling_tools = asyncio.Lock()

    async def serve(self, connection: socket.socket) -> None:
        loop = asyncio.get_running_loop()

        def allow(seconds: float) -> None:
            if not transport.is_closing() and not deadline.expired():
                deadline.reschedule(loop.time() + seconds)

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            await started.wait()
            allow(limits.REQUEST_SECONDS)
            try:
                return await self._route(request)
            finally:
                allow(limits.IDLE_SECONDS)

        started = asyncio.Event()
        # Cancelling the handler when the sandbox hangs up also ends the request to the model, which stops its cost.
        protocol = _Connection(web.Server(handle, handler_cancellation=True))
        transport, _ = await loop.connect_accepted_socket(lambda: protocol, connection)
        try:
            async with asyncio.timeout(limits.IDLE_SECONDS) as deadline:
                started.set()
                await protocol.lost.wait()
        finally:
            transport.abort()
            await protocol.lost.wait()

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        path = request.rel_url.raw_path
        try:
            if path == layout.TOOLS_PATH:
                async with self._calling_tools:
                    return await tools.serve(request, self._guest)
            if path.startswith(f"{layout.MODEL_PATH}/"):
                return await self._model.serve(request, path.removeprefix(layout.MODEL_PATH))
        except web.HTTPRequestEntityTooLarge as error:
            return error_reply(413, error.text or "")
        except (web.RequestPayloadError, ConnectionError):
            return error_reply(400, "the request's body could not be read")
        except Exception:
            log.exception("broker_request_failed")
            raise
        return error_reply(404, f"only {layout.MODEL_PATH} and {layout.TOOLS_PATH} are served here")
