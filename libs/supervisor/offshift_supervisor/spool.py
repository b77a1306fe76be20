"""Frames that the host has not confirmed. They stay in memory: they are not yet scrubbed."""

import threading
from collections import deque
from contextlib import suppress
from itertools import islice
from socket import socket

from offshift_supervisor import wire

# Past this, programs wait to print. They lose nothing.
SPOOL_BYTES = 8 * 1024 * 1024


class Spool:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._frames: deque[bytes] = deque()
        self._confirmed = self._size = 0
        self._connection: socket | None = None

    def add(self, kind: int, process: int, payload: bytes = b"") -> None:
        with self._changed:
            frame = wire.HEADER.pack(self._last + 1, kind, process, len(payload)) + payload
            self._frames.append(frame)
            self._size += len(frame)
            self._changed.notify_all()

    def wait_for_room(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._size < SPOOL_BYTES)

    def confirm(self, number: int) -> None:
        with self._changed:
            while self._frames and self._confirmed < number:
                self._size -= len(self._frames.popleft())
                self._confirmed += 1
            self._changed.notify_all()

    def send_to(self, connection: socket | None) -> None:
        """Send every unconfirmed frame, and each later one, on this connection and no other."""
        with self._changed:
            self._connection = connection
            self._changed.notify_all()
        if connection:
            threading.Thread(target=self._send, args=[connection], daemon=True).start()

    @property
    def _last(self) -> int:
        return self._confirmed + len(self._frames)

    def _send(self, connection: socket) -> None:
        sent = 0
        with suppress(OSError):
            while True:
                with self._changed:
                    while self._connection is connection and self._last <= max(sent, self._confirmed):
                        self._changed.wait()
                    if self._connection is not connection:
                        return
                    unsent = list(islice(reversed(self._frames), self._last - max(sent, self._confirmed)))
                    sent = self._last
                connection.sendall(b"".join(reversed(unsent)))
