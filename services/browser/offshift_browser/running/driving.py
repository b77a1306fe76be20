"""The live view, and a person at the wheel."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from time import monotonic

from playwright.async_api import Error

from offshift_browser.running.elements import STEP_SECONDS
from offshift_browser.running.filmed import Filmed
from offshift_browser.running.performing import reason_of
from offshift_browser.running.site import Failed
from offshift_browser.running.window import PASSWORD_FIELD, Window
from offshift_contracts.browser import TAKEN_OVER, Frame, Gesture, GetFrame
from offshift_contracts.problems import Refusal

LAPSE_SECONDS = 120
FRAME_SECONDS = 1
_PASSWORDS = f"""clear => [...document.querySelectorAll("{PASSWORD_FIELD}")].map(field => {{
    const typed = field.value;
    if (clear) field.value = "";
    return typed;
}})"""


class Wheel:
    def __init__(self) -> None:
        self.driver: str | None = None
        self.filmed: Filmed | None = None
        self._seen_at = 0.0

    @property
    def has_lapsed(self) -> bool:
        return bool(self.driver) and monotonic() - self._seen_at > LAPSE_SECONDS

    def require_free(self, person: str | None = None) -> None:
        if self.driver not in (None, person):
            detail = f"{self.driver} has taken over the browser: try again in a while"
            raise Refusal(TAKEN_OVER, detail, HTTPStatus.CONFLICT)

    def held_by(self, person: str) -> Filmed:
        if self.driver != person or not self.filmed:
            raise Refusal("not_driving", "take over the browser first", HTTPStatus.CONFLICT)
        self._seen_at = monotonic()
        return self.filmed

    async def take(self, person: str, filmed: Filmed) -> None:
        self.require_free(person)
        self.driver, self.filmed, self._seen_at = person, self.filmed or filmed, monotonic()
        await self.filmed.camera.set_private(True)

    async def give_back(self) -> None:
        """Nothing that the person typed as a password, or was given for it, is left for the agent to read."""
        if not (filmed := self.filmed):
            return
        async with filmed.turn:
            await _learn_passwords(filmed, clear=True)
            with suppress(Error, TimeoutError):
                filmed.masks.learn_state(await asyncio.wait_for(filmed.window.state(), STEP_SECONDS))
            filmed.window.forget_logs()
            filmed.window.notices.append("A person used the browser meanwhile.")
            await filmed.camera.set_private(False)
            self.driver = self.filmed = None
            filmed.recorder.wake.set()

    async def send(self, person: str, gestures: Sequence[Gesture]) -> None:
        filmed = self.held_by(person)
        async with filmed.turn:
            self.held_by(person)
            try:
                await filmed.window.begin_step()
                for gesture in gestures:
                    if gesture.kind in ("down", "click") or gesture.value == "Enter":
                        await _learn_passwords(filmed, clear=False)
                    await asyncio.wait_for(_make(filmed.window, gesture), 2 * STEP_SECONDS)
            except (Error, Failed, TimeoutError) as error:
                raise Refusal("gesture_failed", filmed.line(reason_of(error))) from None
            finally:
                filmed.recorder.wake.set()

    async def frame(self, request: GetFrame, filmed: Filmed) -> Frame:
        """At most a moment's wait. While a person drives, others see no picture."""
        camera = filmed.camera
        if self.driver == request.person:
            self.held_by(request.person)
        if self.driver in (None, request.person):
            if not camera.is_watched:
                filmed.recorder.wake.set()
            camera.watched_until = monotonic() + 3 * FRAME_SECONDS
        if not self._has_news(request, filmed):
            with suppress(TimeoutError):
                await asyncio.wait_for(camera.changed(), min(request.wait, FRAME_SECONDS))
        url = filmed.url if self.driver in (None, request.person) else ""
        if self._has_news(request, filmed):
            return Frame(number=camera.number, data=camera.latest, url=url, driver=self.driver)
        return Frame(number=request.after, data=None, url=url, driver=self.driver)

    def _has_news(self, request: GetFrame, filmed: Filmed) -> bool:
        camera = filmed.camera
        return self.driver in (None, request.person) and bool(camera.latest) and camera.number != request.after


async def _learn_passwords(filmed: Filmed, *, clear: bool) -> None:
    with suppress(Error, TimeoutError):
        reading = filmed.window.in_each_frame(_PASSWORDS, clear, of_all_tabs=True)
        for typed in await asyncio.wait_for(reading, STEP_SECONDS):
            filmed.masks.learn_passwords(map(str, typed))


async def _make(window: Window, gesture: Gesture) -> None:
    mouse, keyboard = window.page.mouse, window.page.keyboard
    if gesture.kind not in ("key", "text", "navigate"):
        await mouse.move(gesture.x, gesture.y)
    match gesture.kind:
        case "down":
            await mouse.down()
        case "up":
            await mouse.up()
        case "click":
            await mouse.click(gesture.x, gesture.y)
        case "scroll":
            await mouse.wheel(0, gesture.by)
        case "key":
            await keyboard.press(gesture.value)
        case "text":
            await keyboard.insert_text(gesture.value)
        case "navigate":
            await window.go(gesture.value)
