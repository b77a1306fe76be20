"""Services that share a process hand each other the bytes that NATS would carry, which saves two trips through it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from offshift_chassis.connection import Connection
from offshift_contracts.ids import new_id

Listener = Callable[[list[bytes]], None]

# Past this many unanswered requests the next ones go through NATS, where other replicas take their share.
BUSY = 64


class Neighbour:
    """One receiver of requests. `answer` is given a request's subject and body, and returns the reply's body."""

    def __init__(self, connection: Connection, answer: Callable[[str, bytes], Coroutine[Any, Any, bytes]]) -> None:
        self._connection, self._answer = connection, answer
        self._context, self._unanswered = copy_context(), 0

    @property
    def is_free(self) -> bool:
        """Without NATS it could accept work and tell nobody, so then it is as silent as any other replica."""
        return self._unanswered < BUSY and self._connection.is_up

    def take(self, subject: str, body: bytes) -> asyncio.Future[bytes]:
        """The work is the receiver's own task, in its own context, and goes on if the asker gives up."""
        reply: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()

        async def answer() -> None:
            try:
                answered = await self._answer(subject, body)
            finally:
                self._unanswered -= 1
            if not reply.done():
                reply.set_result(answered)

        self._unanswered += 1
        self._context.run(self._connection.tasks.spawn, answer())
        return reply


class Neighbours:
    """What the services of one process share."""

    def __init__(self) -> None:
        self.id = new_id()
        self.receivers: dict[str, Neighbour] = {}
        self._listeners: defaultdict[str, list[Listener]] = defaultdict(list)

    def free(self, receiver: str) -> Neighbour | None:
        neighbour = self.receivers.get(receiver)
        return neighbour if neighbour and neighbour.is_free else None

    def show(self, subject: str, records: list[bytes]) -> None:
        for listener in self._listeners.get(subject, ()):
            listener(records)

    @contextmanager
    def listening(self, subject: str, listener: Listener) -> Iterator[None]:
        self._listeners[subject].append(listener)
        try:
            yield
        finally:
            self._listeners[subject].remove(listener)
            if not self._listeners[subject]:
                del self._listeners[subject]
