"""One sandbox's socket: takes connections, bounds them, and hands each to its channel."""

import asyncio
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Self

import structlog

from offshift_chassis.tasks import Tasks
from offshift_chassis.tunnel import socket_pair
from offshift_sandboxes.broker import limits
from offshift_sandboxes.broker.api import Api
from offshift_sandboxes.broker.guest import Guest
from offshift_sandboxes.broker.inward import BrowserProxy, Inward
from offshift_sandboxes.broker.proxy import Proxy, plain_reply
from offshift_sandboxes.broker.upstream import Upstream
from offshift_supervisor import layout

log = structlog.get_logger()


class Broker:
    def __init__(self, socket_path: Path, guest: Guest, upstream: Upstream) -> None:
        self._path, self._guest = socket_path, guest
        self._channels = {
            layout.PROXY_CHANNEL: Proxy(guest, upstream).serve,
            layout.API_CHANNEL: Api(guest, upstream).serve,
        }
        self.tasks = Tasks()
        """They end with the broker."""
        self.inward = Inward()
        self._browser_proxy = BrowserProxy(guest, upstream, self.inward)
        self._unannounced = asyncio.Semaphore(limits.UNANNOUNCED_CONNECTIONS)
        self._open = 0

    async def __aenter__(self) -> Self:
        self._listener = _listen(self._path)
        self.tasks.spawn(self._accept_for_ever())
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._listener:
            await self.tasks.__aexit__()
        self.inward.close()

    def open_browser_proxy(self) -> socket.socket:
        async def serve() -> None:
            with suppress(OSError):
                await self._browser_proxy.serve(ours)

        ours, theirs = socket_pair()
        self.tasks.spawn(serve())
        return theirs

    async def _accept_for_ever(self) -> NoReturn:
        while True:
            await self._unannounced.acquire()
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError as error:
                # Out of file descriptors, most likely. The connection waits in the backlog.
                log.warning("broker_accept_failed", error=str(error))
                self._unannounced.release()
                await asyncio.sleep(1)
            else:
                self.tasks.spawn(self._serve(connection))

    async def _serve(self, connection: socket.socket) -> None:
        channel = await self._read_channel(connection)
        if channel == layout.CONTROL_CHANNEL:
            self._guest.control(connection)
        elif channel == layout.INWARD_CHANNEL:
            self.inward.offer(connection)
        elif channel not in self._channels:
            connection.close()
        elif self._open >= limits.CONNECTIONS:
            with connection, suppress(OSError):
                connection.send(plain_reply(503, f"a sandbox may have {limits.CONNECTIONS} connections at once"))
        else:
            self._open += 1
            try:
                with suppress(OSError):
                    await self._channels[channel](connection)
            finally:
                self._open -= 1

    async def _read_channel(self, connection: socket.socket) -> bytes:
        try:
            async with asyncio.timeout(limits.HEAD_SECONDS):
                return await asyncio.get_running_loop().sock_recv(connection, 1)
        except OSError:
            return b""
        except asyncio.CancelledError:
            connection.close()
            raise
        finally:
            self._unannounced.release()


def _listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    # A socket's address holds 108 bytes, and the state directory's path may be longer.
    directory = os.open(path.parent, os.O_PATH)
    try:
        listener.bind(f"/proc/self/fd/{directory}/{path.name}")
    finally:
        os.close(directory)
    path.chmod(0o666)
    listener.listen(socket.SOMAXCONN)
    listener.setblocking(False)
    return listener
