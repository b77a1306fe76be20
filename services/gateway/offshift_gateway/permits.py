"""Keeping an open stream to the rights that its reader has now."""

import asyncio
import random
from contextlib import suppress
from time import monotonic
from typing import Any

from offshift_chassis.bus import Bus
from offshift_chassis.tasks import when_available
from offshift_contracts.access import Authenticate
from offshift_contracts.commands import ReadLog
from offshift_contracts.message import Request
from offshift_contracts.people import DIRECTORY_LOG
from offshift_contracts.sign_in import GetVisitor

# The feed may lose a change, so no permit lasts longer than this.
PERMIT_SECONDS = 3
PAST_ANY_END = 2**62
# A thousand streams that asked at once would time out, and ask again.
CHECKS_AT_ONCE = 32


class RightsChanges:
    """`next` is set, and replaced, whenever anyone's rights may have changed."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self.next = bus, asyncio.Event()
        self.checking = asyncio.Semaphore(CHECKS_AT_ONCE)
        self._listening: asyncio.Task[None] | None = None

    def listen(self) -> None:
        self._listening = self._listening or self._bus.connection.tasks.spawn(when_available(self._subscribe))

    async def _subscribe(self) -> None:
        async with self._bus.feed("projects", DIRECTORY_LOG, self._changed):
            self._changed([])
            await asyncio.Future()

    def _changed(self, records: list[bytes]) -> None:
        changed, self.next = self.next, asyncio.Event()
        changed.set()


class Permit:
    """Made just before a stream's first read, which checks the rights for it. `proof` is a token, or a sign-in."""

    def __init__(self, bus: Bus, changes: RightsChanges, proof: str | GetVisitor, read: ReadLog) -> None:
        changes.listen()
        self._bus, self._changes, self._read = bus, changes, read.but(after=PAST_ANY_END)
        self._proof: Request[Any] = Authenticate(token=proof) if isinstance(proof, str) else proof
        self._void, self._expires = changes.next, monotonic() + PERMIT_SECONDS

    async def require(self) -> None:
        """Raises the refusal if the token or the right is gone, and waits while nobody can say."""
        while self._void.is_set() or monotonic() > self._expires:
            async with self._changes.checking:
                void = self._changes.next
                await self._bus.ask(self._proof, patience=None)
                await self._bus.ask(self._read, patience=None)
            # Unevenly, so that the streams of one session do not all wait for their checks at the same event.
            self._void, self._expires = void, monotonic() + PERMIT_SECONDS * random.uniform(0.7, 1)

    async def require_for_ever(self, seconds: float) -> None:
        """Check at each change, and at least this often."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._void.wait(), seconds)
            await self.require()
