"""What can be asked of a running browser."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from time import monotonic

from playwright.async_api import Error

from offshift_browser.masks import Masks
from offshift_browser.once import Once
from offshift_browser.recordings import Recordings
from offshift_browser.running.account import Account
from offshift_browser.running.calls import carry_out
from offshift_browser.running.chromium import Chromium, open_chromium
from offshift_browser.running.driving import Wheel
from offshift_browser.running.filmed import Filmed
from offshift_browser.running.performing import perform, reason_of
from offshift_browser.running.site import Failed, Site
from offshift_browser.running.window import Window
from offshift_chassis.bus import Bus
from offshift_chassis.tunnel import open_tunnel
from offshift_contracts import browser as requests
from offshift_contracts.browser import MAIN_WINDOW, UNAVAILABLE, Driven, Frame, Replayed, SignInResult
from offshift_contracts.places import Place
from offshift_contracts.problems import Refusal
from offshift_contracts.steps import Step

MOST_WINDOWS, REPLAYS_AT_ONCE = 16, 4
FROZEN_SECONDS = 30
_START_PAGE = Step(do="navigate", value="/")


class Windows:
    def __init__(self, bus: Bus, place: Place, browser: str, recordings: Recordings, most_bytes: int) -> None:
        self._bus, self._browser, self._recordings, self._most_bytes = bus, browser, recordings, most_bytes
        self.place, self.masks, self.wheel = place, Masks(), Wheel()
        self.account = Account(bus, place.spec, self.masks)
        self._chromium: Chromium
        self._named: dict[str, Filmed] = {}
        self._open: list[Filmed] = []
        """The one that was used last comes last."""
        self._opening, self._replays = Once(), asyncio.Semaphore(REPLAYS_AT_ONCE)

    @asynccontextmanager
    async def running(self, program: Path, on_crash: Callable[[], None]) -> AsyncIterator[None]:
        try:
            async with open_chromium(program, self._connect) as self._chromium:
                self._chromium.browser.on("disconnected", lambda _: on_crash())
                try:
                    await self.account.prepare(self._chromium, self._site)
                    yield
                finally:
                    await self._opening.cancel()
                    await asyncio.gather(*map(self._close, self._open), return_exceptions=True)
        except Error as error:
            raise self.trouble(error) from None

    def trouble(self, error: Exception) -> Refusal:
        return Refusal(UNAVAILABLE, self.masks.scrub(f"the browser failed: {reason_of(error)}"))

    async def answers(self) -> bool:
        """Playwright says nothing when its driver dies; it only refuses the next call."""
        try:
            async with asyncio.timeout(FROZEN_SECONDS):
                await (await self._chromium.browser.new_browser_cdp_session()).detach()
        except Exception:
            return False
        return True

    async def drive(self, request: requests.DriveBrowser) -> Driven:
        self.wheel.require_free()
        filmed = await self._window(request.window, request.own_origin)
        async with filmed.turn:
            self.wheel.require_free()
            self._bring_forward(filmed)
            return await carry_out(filmed, request.tool, request.arguments)

    async def close_window(self, name: str) -> None:
        if filmed := self._named.pop(name, None):
            await self._close(filmed)

    async def replay(self, request: requests.Replay) -> Replayed:
        async with self._replays:
            began = monotonic()
            title = request.title or "A replay"
            filmed, reason = await self._new_window(title, signed_in=request.signed_in, own_origin=request.own_origin)
            try:
                number, screenshot = 0, filmed.recorder.next_picture()
                while not reason and number < len(request.steps):
                    filmed.recorder.wake.set()
                    done = await filmed.do(request.steps[number])
                    number, reason, screenshot = number + 1, done.error, done.screenshot
            finally:
                await self._close(filmed)
        if not self._chromium.browser.is_connected():
            raise Refusal(requests.NOT_RUNNING, "the browser crashed", HTTPStatus.CONFLICT)
        return Replayed(
            passed=not reason,
            failed_step=number if reason else None,
            reason=reason,
            screenshot=screenshot if screenshot in filmed.recorder.stored else None,
            recording=filmed.recorder.id,
            seconds=monotonic() - began,
        )

    async def sign_in(self) -> SignInResult:
        result = await self.account.sign_in(self._chromium, self._site)
        if result.outcome == "signed_in" and not self.wheel.driver:
            await self.close_window(MAIN_WINDOW)
        return result

    async def take_over(self, person: str) -> None:
        """A replay is left to run."""
        named = [filmed for filmed in self._open if filmed in self._named.values()]
        await self.wheel.take(person, named[-1] if named else await self._window(MAIN_WINDOW))

    async def frame(self, request: requests.GetFrame) -> Frame:
        driver, deadline = self.wheel.driver, monotonic() + request.wait
        while True:
            filmed = self.wheel.filmed or (self._open[-1] if self._open else await self._window(MAIN_WINDOW))
            frame = await self.wheel.frame(request.but(wait=max(deadline - monotonic(), 0)), filmed)
            if frame.data or frame.driver != driver or monotonic() >= deadline:
                return frame

    @property
    def _site(self) -> Site:
        return Site(self.place.port)

    async def _connect(self) -> socket.socket:
        return await open_tunnel(self._bus, self.place, "proxy", self.account.passwords)

    async def _window(self, name: str, own_origin: bool = False) -> Filmed:
        async def open_it() -> Filmed:
            if len(self._named) >= MOST_WINDOWS:
                raise Refusal(UNAVAILABLE, f"a browser has at most {MOST_WINDOWS} windows")
            title = "The session's browser" if name == MAIN_WINDOW else "An agent's walk"
            filmed, trouble = await self._new_window(title, own_origin=own_origin)
            if trouble and self.place.port:
                filmed.window.notices.append(trouble)
            if (result := self.account.result) and result.outcome != "signed_in":
                filmed.window.notices.append(f"The test account is not signed in: {result.detail}")
            self._named[name] = filmed
            return filmed

        return self._named.get(name) or await self._opening.do(name, open_it)

    async def _new_window(
        self, title: str, *, signed_in: bool = True, own_origin: bool = False
    ) -> tuple[Filmed, str | None]:
        """Also says why the start page did not open, if it did not."""
        await self.account.prepare(self._chromium, self._site)
        for may_renew in (signed_in, False):
            state = self.account.state if signed_in else None
            window, trouble = await Window.open(self._chromium, self._site, state, own_origin), None
            try:
                await perform(window, _START_PAGE)
            except Failed as failure:
                trouble = self.masks.scrub(f"the start page did not open: {failure}")
            if trouble or not (may_renew and await self.account.renew_if_lapsed(self._chromium, window, state)):
                break
            await window.close()
        if window.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            trouble = f"the start page answered {window.status}"
        filmed = Filmed(window, self.masks, self._recordings, self._most_bytes, self._browser, title)
        self._open.append(filmed)
        return filmed, trouble

    def _bring_forward(self, filmed: Filmed) -> None:
        self._open.sort(key=lambda each: each is filmed)

    async def _close(self, filmed: Filmed) -> None:
        if self.wheel.filmed is filmed:
            self.wheel.driver = self.wheel.filmed = None
        try:
            await filmed.close()
        finally:
            with suppress(ValueError):
                self._open.remove(filmed)
