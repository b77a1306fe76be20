"""A socket whose other end is in a sandbox. `offshift_contracts.tunnels` has the frames."""

import asyncio
import select
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from offshift_chassis.bus import Bus
from offshift_chassis.connection import reaching_nats, trying_nats
from offshift_contracts import subjects
from offshift_contracts.ids import new_id
from offshift_contracts.places import Place
from offshift_contracts.tunnels import FRAME, WINDOW_BYTES, Kind, OpenTunnel, State, subject

CHUNK_BYTES = 128 * 1024
HEARTBEAT_SECONDS = 5.0
SILENCE_SECONDS = 30.0


async def open_tunnel(bus: Bus, place: Place, kind: Kind, passwords: tuple[str, ...] = ()) -> socket.socket:
    """A non-blocking Unix socket; closing it ends the tunnel. Raises a `Refusal`."""
    request = OpenTunnel(sandbox=place.sandbox, tunnel=new_id(), kind=kind, passwords=passwords)
    host = subjects.host(place.host)
    end = TunnelEnd(bus, bus.name, host, request.tunnel)
    try:
        await end.listen()
        # Through NATS even within one process: there, the request and its reply each follow their side's subscription.
        await Bus(bus.name, bus.connection).ask(request, to=host)
        ours, theirs = socket_pair()
    except BaseException:
        await end.close()
        raise
    bus.connection.tasks.spawn(end.carry(ours))
    return theirs


def socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for each in pair:
        each.setblocking(False)
    return pair


class TunnelEnd:
    """One side: first `listen`, then `carry` or `close`. `moved` is called whenever bytes pass."""

    def __init__(self, bus: Bus, name: str, peer: str, tunnel: str, moved: Callable[[], None] = lambda: None) -> None:
        self._nats, self._moved = bus.connection.client, moved
        self._incoming, self._outgoing = subject("*", name, tunnel), subject(bus.sender, peer, tunnel)
        self._subscription: Subscription | None = None
        self._loop = asyncio.get_running_loop()
        self._state = self._peer_state = State.OPEN
        self._sent = self._acknowledged = self._passed_on = self._told = 0
        self._received = 0
        self._waiting = bytearray()
        self._heard = self._loop.time()
        self._has_delivered_all = False
        self._arrived, self._room, self._over = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def listen(self) -> None:
        async with reaching_nats(5):
            self._subscription = await self._nats.subscribe(self._incoming, cb=self._receive)

    async def carry(self, connection: socket.socket) -> None:
        """Copy both ways until both have ended, or either side is gone. Closes the connection."""
        works = self._send(connection), self._deliver(connection), self._beat(connection)
        tasks = [asyncio.create_task(work) for work in works]
        for task in tasks:
            task.add_done_callback(self._end_if_failed)
        try:
            await self._over.wait()
        finally:
            for task in tasks:
                task.cancel()
            with connection:
                await asyncio.wait(tasks)
            await self.close()

    async def close(self) -> None:
        self._state = State.CLOSED
        if self._subscription:
            async with trying_nats(1):
                await self._subscription.unsubscribe()
            await self._publish()

    def _end_if_failed(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception():
            self._over.set()

    def _end_if_done(self, connection: socket.socket) -> None:
        peer_is_done = self._has_delivered_all and (self._state or self._peer_state == State.CLOSED)
        if peer_is_done or (self._state and _is_hung_up(connection)):
            self._over.set()

    async def _publish(self, data: bytes = b"") -> None:
        frame = FRAME.pack(self._state, self._sent, self._passed_on) + data
        self._sent, self._told = self._sent + len(data), self._passed_on
        async with reaching_nats(5):
            await self._nats.publish(self._outgoing, frame)

    async def _receive(self, message: Msg) -> None:
        try:
            state, offset, self._acknowledged = FRAME.unpack_from(message.data)
            self._peer_state = max(self._peer_state, State(state))
        except (struct.error, ValueError):
            self._over.set()
            return
        data = message.data[FRAME.size :]
        if offset != self._received or offset + len(data) > self._passed_on + WINDOW_BYTES:
            self._over.set()
            return
        self._received, self._heard = offset + len(data), self._loop.time()
        self._waiting += data
        self._arrived.set()
        self._room.set()

    async def _send(self, connection: socket.socket) -> None:
        while True:
            while (room := self._acknowledged + WINDOW_BYTES - self._sent) <= 0:
                self._room.clear()
                await self._room.wait()
            try:
                data = await self._loop.sock_recv(connection, min(room, CHUNK_BYTES))
            except ConnectionError:
                break
            if not data:
                break
            self._moved()
            await self._publish(data)
        self._state = State.SENT_ALL
        await self._publish()
        self._end_if_done(connection)

    async def _deliver(self, connection: socket.socket) -> None:
        while self._waiting or not self._peer_state:
            if not self._waiting:
                self._arrived.clear()
                await self._arrived.wait()
                continue
            data, self._waiting = self._waiting, bytearray()
            self._moved()
            # A server may stop reading and still answer, as when it refuses an upload.
            with suppress(ConnectionError):
                await self._loop.sock_sendall(connection, data)
            self._passed_on += len(data)
            if self._passed_on - self._told >= WINDOW_BYTES // 4:
                await self._publish()
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        self._has_delivered_all = True
        while True:
            self._end_if_done(connection)
            self._arrived.clear()
            await self._arrived.wait()

    async def _beat(self, connection: socket.socket) -> None:
        # What a side sent before it closed waits for a slow reader.
        while self._peer_state == State.CLOSED or self._loop.time() - self._heard < SILENCE_SECONDS:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            await self._publish()
            self._end_if_done(connection)
        self._over.set()


def _is_hung_up(connection: socket.socket) -> bool:
    """Reading cannot tell a peer that has closed from one that has only finished sending."""
    poll = select.poll()
    poll.register(connection, select.POLLHUP)
    return bool(poll.poll(0))
