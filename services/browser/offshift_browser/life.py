"""One browser from its start to its end: its minutes, and the reasons for which it stops."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from http import HTTPStatus
from importlib import import_module
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

import structlog

from offshift_browser.once import Once
from offshift_browser.recordings import Recordings
from offshift_browser.registry import Entry, Registry
from offshift_browser.settings import BrowserSettings
from offshift_chassis.bus import Bus
from offshift_chassis.tasks import Tasks, every, when_available
from offshift_contracts.browser import NOT_RUNNING, START_SECONDS, UNAVAILABLE, BrowserView
from offshift_contracts.ids import derived_id
from offshift_contracts.places import FindSandbox, Place
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.usage import UseBrowser

if TYPE_CHECKING:
    from offshift_browser.running.windows import Windows

log = structlog.get_logger()
T = TypeVar("T")

BEAT_SECONDS, CHECK_SECONDS, MINUTE_SECONDS = 1.5, 3, 60
ANSWERS_KEPT = 128
SANDBOX_GONE, CRASHED, SERVICE_STOPPED = "its sandbox is gone", "it crashed", "the browser service stopped"


def not_running(reason: str | None) -> Refusal:
    detail = f"the browser has stopped: {reason}" if reason else "this session has no browser running"
    return Refusal(NOT_RUNNING, detail, HTTPStatus.CONFLICT)


class Life:
    def __init__(self, bus: Bus, entry: Entry, registry: Registry, settings: BrowserSettings) -> None:
        self._bus, self.entry, self._registry, self._settings = bus, entry, registry, settings
        self.holders = {entry.start}
        """The starts that have not been taken back."""
        self._windows: Windows | None = None
        self._failure: Refusal | None = None
        self._reason: str | None = None
        self._decided, self._stopping, self.ended = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._requests, self._looks = Once(ANSWERS_KEPT), Once()
        self._used_at = self._checked_at = monotonic()
        self._busy = 0

    @property
    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    def view(self) -> BrowserView:
        if not self._windows:
            return self.entry.view()
        return self.entry.view().but(sign_in=self._windows.account.result, driver=self._windows.wheel.driver)

    async def ready(self) -> "Windows":
        await self._decided.wait()
        if self._failure or self._reason or not self._windows:
            raise self._failure or not_running(self._reason)
        return self._windows

    async def do(self, key: str, work: "Callable[[Windows], Coroutine[Any, Any, T]]", *, is_use: bool = True) -> T:
        """Once for each key. Work that only looks keeps neither the browser nor its sandbox from idling out."""
        windows = await self.ready()
        self._busy += is_use
        try:
            return await (self._requests if is_use else self._looks).do(key, lambda: work(windows))
        except asyncio.CancelledError:
            if self._reason and (task := asyncio.current_task()) and not task.cancelling():
                raise not_running(self._reason) from None
            raise
        except Refusal:
            raise
        except Exception as error:
            log.warning("browser_failed", session=self.entry.session, kind=type(error).__name__)
            if not await windows.answers():
                self.stop_for(CRASHED)
            raise not_running(self._reason) if self._reason else windows.trouble(error) from None
        finally:
            self._busy -= is_use
            self._used_at = monotonic() if is_use else self._used_at

    def stop_for(self, reason: str) -> None:
        self._reason = self._reason or reason
        self._stopping.set()

    async def stop(self, reason: str) -> None:
        self.stop_for(reason)
        await self.ended.wait()

    async def run(self, place: Place, program: Path, recordings: Recordings) -> None:
        try:
            async with AsyncExitStack() as opened, Tasks() as tasks:
                tasks.spawn(every(BEAT_SECONDS, self._beat))
                async with asyncio.timeout(START_SECONDS):
                    module = await asyncio.to_thread(import_module, "offshift_browser.running.windows")
                    windows = module.Windows(
                        self._bus, place, self.entry.id, recordings, self._settings.recording_bytes
                    )
                    await opened.enter_async_context(windows.running(program, lambda: self.stop_for(CRASHED)))
                opened.push_async_callback(self._requests.cancel)
                opened.push_async_callback(self._looks.cancel)
                await self._count(0)
                self._windows = windows
                self._decided.set()
                tasks.spawn(self._count_minutes())
                tasks.spawn(every(CHECK_SECONDS, lambda: self._check(windows)))
                try:
                    await self._stopping.wait()
                finally:
                    self.stop_for(SERVICE_STOPPED)
        except Exception as error:
            if not self._windows:
                self._failure = _failure_of(error)
                self.stop_for(self._failure.detail)
        finally:
            self.stop_for(SERVICE_STOPPED)
            # If this fails, the entry is found silent and is ended then.
            with suppress(Unavailable):
                await when_available(lambda: self._registry.end(self.entry.id, self._reason or ""), patience=3)
            log.info("browser_stopped", session=self.entry.session, reason=self._reason)
            self._decided.set()
            self.ended.set()

    async def _beat(self) -> None:
        if not await self._registry.beat(self.entry.id):
            self.stop_for("it was given up for lost")

    async def _count(self, minute: int, seconds: int = MINUTE_SECONDS) -> None:
        entry, stretch = self.entry, derived_id(self.entry.id, str(minute))
        use = UseBrowser(stretch=stretch, person=entry.person, project_id=entry.project_id, seconds=seconds)
        await self._bus.ask(use, patience=None if minute else 15)

    async def _count_minutes(self) -> None:
        """Each minute is counted as it begins, so whatever ends the browser, nothing is left to count."""
        began, minute = monotonic(), 0
        try:
            while True:
                minute += 1
                await asyncio.sleep(began + minute * MINUTE_SECONDS - monotonic())
                await self._count(minute, seconds=0)
                await self._count(minute)
        except Refusal as refusal:
            self.stop_for(refusal.detail)

    async def _check(self, windows: "Windows") -> None:
        now = monotonic()
        is_in_use = bool(self._busy or windows.wheel.driver) or self._used_at > self._checked_at
        self._checked_at = now
        if not is_in_use and now - self._used_at > self._settings.browser_idle_seconds:
            return self.stop_for(f"it was not used for {self._settings.browser_idle_seconds:g} s")
        if not await windows.answers():
            return self.stop_for(CRASHED)
        try:
            place = await self._bus.ask(FindSandbox(session=self.entry.session, keep=is_in_use))
        except Unavailable:
            raise
        except Refusal:
            return self.stop_for(SANDBOX_GONE)
        if place.sandbox != self.entry.sandbox:
            return self.stop_for(SANDBOX_GONE)
        windows.place = place
        if windows.wheel.has_lapsed:
            await windows.wheel.give_back()
        return await windows.account.refresh() if is_in_use else None


def _failure_of(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, TimeoutError):
        return Refusal(UNAVAILABLE, f"the browser did not start in {START_SECONDS} s")
    log.error("browser_not_started", exc_info=error)
    return Refusal(UNAVAILABLE, "the browser did not start; see the browser service's log")
