"""The host's end of the control connection. Frames come from the sandbox, so none is trusted."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn

from pydantic_core import to_json

from offshift_sandboxes.record import Record
from offshift_supervisor import wire

CONFIRM_BYTES = 256 * 1024


class Link:
    def __init__(self, record: Record, save: Callable[[], None]) -> None:
        self._record, self._save = record, save
        self._offered: asyncio.Queue[socket.socket] = asyncio.Queue(4)
        self._writer: asyncio.StreamWriter | None = None
        self._sent = self._unconfirmed_bytes = 0

    def offer(self, connection: socket.socket) -> None:
        try:
            self._offered.put_nowait(connection)
        except asyncio.QueueFull:
            connection.close()

    def order(self, verb: str, **arguments: Any) -> int:
        """Have the supervisor call this method of its `Processes`, exactly once. Returns the order's number."""
        self._record.ordered += 1
        self._record.orders.append({"order": self._record.ordered, "verb": verb, "arguments": arguments})
        # Not now: the caller may be halfway through changing the record.
        asyncio.get_running_loop().call_soon(self._send_new_orders)
        return self._record.ordered

    def start_over(self) -> None:
        """For a new supervisor, which counts from the start."""
        record = self._record
        record.frames, record.ordered, record.orders, record.jobs = 0, 0, [], {}
        self._hang_up()

    def saved(self) -> None:
        """The record is on disk, so the frames in it can be confirmed and its orders given."""
        if self._writer and not self._writer.is_closing():
            orders = [order for order in self._record.orders if order["order"] > self._sent]
            if orders or self._unconfirmed_bytes > CONFIRM_BYTES:
                self._writer.write(to_json({"frame": self._record.frames, "orders": orders}) + b"\n")
                self._sent, self._unconfirmed_bytes = self._record.ordered, 0

    async def run(self, on_frame: Callable[[int, int, bytes], None], room: Callable[[], Awaitable[None]]) -> NoReturn:
        """Give `on_frame` each frame's kind, process and payload, once and in order."""
        try:
            while True:
                reader, self._writer = await asyncio.open_unix_connection(sock=await self._offered.get())
                self._sent = 0
                self._save()
                with suppress(ConnectionError, EOFError):
                    await self._read_frames(reader, on_frame, room)
                self._writer.close()
        finally:
            self._hang_up()

    def _hang_up(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None
        while not self._offered.empty():
            self._offered.get_nowait().close()

    async def _read_frames(
        self,
        reader: asyncio.StreamReader,
        on_frame: Callable[[int, int, bytes], None],
        room: Callable[[], Awaitable[None]],
    ) -> None:
        record, clock = self._record, asyncio.get_running_loop().time
        busy_since = clock()
        while True:
            number, kind, process, length = wire.HEADER.unpack(await reader.readexactly(wire.HEADER.size))
            if length > wire.FRAME_BYTES or number > record.frames + 1:
                raise ValueError("the supervisor sent a frame that is too long or out of order")
            payload = await reader.readexactly(length)
            await room()
            if number > record.frames:
                record.frames = number
                if kind == wire.OBEYED:
                    record.orders = [order for order in record.orders if order["order"] > int(payload)]
                else:
                    on_frame(kind, process, payload)
            self._unconfirmed_bytes += length + wire.HEADER.size
            if self._unconfirmed_bytes > 2 * CONFIRM_BYTES:
                self._save()
            # Reading what is buffered never yields, and other sandboxes share this loop.
            if clock() - busy_since > 0.002:
                await asyncio.sleep(0)
                busy_since = clock()

    def _send_new_orders(self) -> None:
        if self._writer and self._sent < self._record.ordered:
            self._save()
