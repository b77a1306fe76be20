"""Chromium's only way out: each of its connections goes to the proxy of its sandbox."""

import asyncio
import os
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from offshift_chassis.tasks import first_of
from offshift_contracts.problems import Refusal

Connect = Callable[[], Awaitable[socket.socket]]
CHUNK_BYTES = 128 * 1024


async def serve_proxy(listener: socket.socket, connect: Connect, *, is_private: bool) -> None:
    """Unless the listener is in a network of Chromium's own, other users of this machine can reach it too."""
    listener.setblocking(False)
    with listener:
        async with asyncio.TaskGroup() as connections:
            while True:
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
                connections.create_task(_carry(client, connect, is_private))


def owner_of_peer(connection: socket.socket) -> int | None:
    """The user at the other end of a connection on the loopback."""
    ends = [_as_in_proc(*connection.getpeername()), _as_in_proc(*connection.getsockname())]
    for line in Path("/proc/net/tcp").read_text().splitlines():
        fields = line.split()
        # A socket that has been closed has no inode, and is listed as root's.
        if fields[1:3] == ends and fields[9] != "0":
            return int(fields[7])
    return None


def _as_in_proc(host: str, port: int) -> str:
    return f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"


async def _carry(client: socket.socket, connect: Connect, is_private: bool) -> None:
    with client, suppress(Refusal, OSError):
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if is_private or await asyncio.to_thread(owner_of_peer, client) == os.geteuid():
            with await connect() as tunnel:
                # Chromium never closes only one direction, and a proxy that has said all takes no more.
                await first_of(_copy(client, tunnel), _copy(tunnel, client))


async def _copy(source: socket.socket, target: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        while data := await loop.sock_recv(source, CHUNK_BYTES):
            await loop.sock_sendall(target, data)
