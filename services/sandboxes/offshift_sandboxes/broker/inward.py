"""Connections to the sandbox's own loopback. Its supervisor keeps a spare one open, and is told the port on it."""

import asyncio
import socket
from contextlib import suppress

from offshift_sandboxes.broker import limits
from offshift_sandboxes.broker.guest import Guest
from offshift_sandboxes.broker.proxy import Proxy, ProxyError, ProxyRequest
from offshift_sandboxes.broker.upstream import BUFFER_BYTES, Streams, Upstream
from offshift_supervisor import layout, wire

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Inward:
    def __init__(self) -> None:
        self._spares: asyncio.Queue[socket.socket] = asyncio.Queue(limits.SPARE_CONNECTIONS)

    def offer(self, connection: socket.socket) -> None:
        if self._spares.full():
            self._spares.get_nowait().close()
        self._spares.put_nowait(connection)

    def close(self) -> None:
        while not self._spares.empty():
            self._spares.get_nowait().close()

    async def connect(self, port: int) -> socket.socket:
        """Raises `ProxyError`."""
        if port in (layout.PROXY_PORT, layout.API_PORT):
            raise ProxyError(403, f"port {port} of the sandbox is offshift's own")
        with suppress(OSError):
            async with asyncio.timeout(limits.INWARD_SECONDS):
                if connection := await _ask(await self._spares.get(), port):
                    return connection
        raise ProxyError(502, f"nothing answers on port {port} in the sandbox")


async def _ask(spare: socket.socket, port: int) -> socket.socket | None:
    loop, is_connected = asyncio.get_running_loop(), False
    try:
        await loop.sock_sendall(spare, wire.PORT.pack(port))
        is_connected = await loop.sock_recv(spare, 1) == wire.CONNECTED
    finally:
        if not is_connected:
            spare.close()
    return spare if is_connected else None


class BrowserProxy(Proxy):
    """The agent's proxy, except that loopback is the sandbox's, as it is for the agent."""

    def __init__(self, guest: Guest, upstream: Upstream, inward: Inward) -> None:
        super().__init__(guest, upstream)
        self._inward = inward

    async def _connect(self, request: ProxyRequest) -> tuple[bytes, Streams]:
        if request.name not in LOOPBACK_NAMES and not request.name.endswith(".localhost"):
            return await super()._connect(request)
        connection = await self._inward.connect(request.port)
        return b"", await asyncio.open_unix_connection(sock=connection, limit=BUFFER_BYTES)
