"""Following a session's log: each record once and in order, from a feed that promises neither.

The watchers of a session share one subscription and one bounded window of recent records. Nothing is queued
for a watcher: one that falls behind the window, or meets a gap in it, reads the log instead.
"""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager

from offshift_chassis.bus import Bus
from offshift_chassis.chain import position_of
from offshift_chassis.tasks import Tasks, backoff, when_available
from offshift_contracts.commands import LogPage, ReadLog

WINDOW_BYTES = 2 * 1024 * 1024
# The feed may lose its last batch, so a quiet log is checked: soon at first, then at this pace.
FIRST_CHECK_SECONDS = 0.25
LAST_CHECK_SECONDS = 3


def records_of(page: LogPage) -> list[bytes]:
    return page.lines.encode().split(b"\n") if page.lines else []


class Window:
    """What the feed has lately shown of one log."""

    def __init__(self) -> None:
        self.end = 0
        self.watchers: set[asyncio.Event] = set()
        self.subscribed, self.unwatched = asyncio.Event(), asyncio.Event()
        self._records: OrderedDict[int, bytes] = OrderedDict()
        self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._note_activity()

    def add(self, batch: list[bytes]) -> None:
        while self._bytes > WINDOW_BYTES:
            self._bytes -= len(self._records.popitem(last=False)[1])
        first = position_of(batch[0])
        for position, record in enumerate(batch, first):
            if position not in self._records:
                self._records[position] = record
                self._bytes += len(record)
        self.reach(first + len(batch) - 1)

    def after(self, position: int) -> list[bytes]:
        """The records that follow `position`, up to the first gap."""
        records = []
        while record := self._records.get(position := position + 1):
            records.append(record)
        return records

    def reach(self, end: int) -> None:
        if end > self.end:
            self.end = end
            self._note_activity()
            self._wake_watchers()

    def take_check(self) -> bool:
        """True for the one watcher that is to look at the quiet log now."""
        if not self._is_check_due:
            return False
        # Not sooner: in a busy process many watchers may be just behind, and each would have to read the log.
        if self._plan_check() == LAST_CHECK_SECONDS:
            self._records.clear()
            self._bytes = 0
        return True

    def _note_activity(self) -> None:
        self._check_pauses = backoff(FIRST_CHECK_SECONDS, LAST_CHECK_SECONDS)
        self._plan_check()

    def _plan_check(self) -> float:
        """One timer for all watchers. One each would be a fifth of what an event costs them."""
        if self._timer:
            self._timer.cancel()
        self._is_check_due, seconds = False, next(self._check_pauses)
        self._timer = asyncio.get_running_loop().call_later(seconds, self._call_for_check)
        return seconds

    def _call_for_check(self) -> None:
        self._is_check_due = True
        self._wake_watchers()

    def _wake_watchers(self) -> None:
        for watcher in self.watchers:
            watcher.set()


class Watching:
    def __init__(self, bus: Bus, tasks: Tasks) -> None:
        self._bus, self._tasks = bus, tasks
        self._windows: dict[str, Window] = {}

    async def pages(self, read: ReadLog, page: LogPage, patience: float | None = 15) -> AsyncGenerator[LogPage]:
        """`page`, which answered `read`, and those up to the end that it names. One is read ahead."""
        position, end = read.after, page.end
        while page.lines and (position := position + page.lines.count("\n") + 1) < end:
            ahead = asyncio.create_task(self._bus.ask(read.but(after=position), patience=patience))
            try:
                yield page
                page = await ahead
            finally:
                ahead.cancel()
        if page.lines:
            yield page

    async def follow(self, read: ReadLog) -> AsyncGenerator[list[bytes]]:
        """The records after `read.after`, in batches, for ever and through any outage."""
        position, wake = read.after, asyncio.Event()
        with self._watch(read.session, wake) as window:
            await window.subscribed.wait()
            # What was appended before the subscription is only in the log.
            records = await self._read(read, window)
            while True:
                if records:
                    position += len(records)
                    yield records
                if records := window.after(position):
                    continue
                if position < window.end or window.take_check():
                    records = await self._read(read.but(after=position), window)
                else:
                    await wake.wait()
                    wake.clear()

    async def _read(self, read: ReadLog, window: Window) -> list[bytes]:
        page = await self._bus.ask(read, patience=None)
        window.reach(page.end)
        return records_of(page)

    @contextmanager
    def _watch(self, session: str, wake: asyncio.Event) -> Iterator[Window]:
        if not (window := self._windows.get(session)):
            window = self._windows[session] = Window()
            self._tasks.spawn(when_available(lambda: self._subscribe(session, window)))
        window.watchers.add(wake)
        try:
            yield window
        finally:
            window.watchers.remove(wake)
            if not window.watchers:
                del self._windows[session]
                window.unwatched.set()

    async def _subscribe(self, session: str, window: Window) -> None:
        async with self._bus.feed("sessions", session, window.add):
            window.subscribed.set()
            await window.unwatched.wait()
