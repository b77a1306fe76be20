"""A window that is recorded."""

import asyncio
from contextlib import suppress

from playwright.async_api import Error

from offshift_browser.masks import Masks
from offshift_browser.recordings import Recordings
from offshift_browser.running.camera import Camera
from offshift_browser.running.elements import matches
from offshift_browser.running.performing import perform
from offshift_browser.running.recorder import Recorder
from offshift_browser.running.site import Failed
from offshift_browser.running.window import PASSWORD_FIELD, Window
from offshift_chassis.scrub import MASK
from offshift_contracts.browser import RecordedStep
from offshift_contracts.limits import keep_start
from offshift_contracts.steps import Step

FINISH_SECONDS = 15
LINE_CHARACTERS = 2000


class Filmed:
    def __init__(
        self, window: Window, masks: Masks, recordings: Recordings, most_bytes: int, browser: str, title: str
    ) -> None:
        self.window, self.masks, self.camera = window, masks, Camera(window, masks)
        self.recorder = Recorder(recordings, self.camera, most_bytes)
        self.turn = asyncio.Lock()
        """Held for the whole of a tool call, or of a person's gestures."""
        self._recording = asyncio.create_task(self.recorder.run(browser, masks.scrub(title)))

    @property
    def url(self) -> str:
        return self.line(self.window.site.short(self.window.page.url))

    def line(self, text: str) -> str:
        return keep_start(self.masks.scrub(text), LINE_CHARACTERS)

    async def do(self, step: Step) -> RecordedStep:
        error = None
        try:
            await perform(self.window, step)
        except Failed as failure:
            error = self.line(str(failure))
        return await self.note(step, error)

    async def note(self, step: Step, error: str | None = None) -> RecordedStep:
        masked = {key: self.masks.scrub(words) for key, words in step if isinstance(words, str)}
        # A short secret can be part of any word, also of those that say what kind of step this is.
        for key in ("do", "role", *(["value"] if step.do == "wait" else [])):
            masked.pop(key, None)
        if step.do in ("type", "expect_value") and await self._may_be_password(step):
            masked["value"] = MASK
        return self.recorder.note(step.but(**masked), self.url, error)

    async def close(self) -> None:
        self.recorder.end()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._recording, FINISH_SECONDS)
        finally:
            await self.window.close()

    async def _may_be_password(self, step: Step) -> bool:
        with suppress(Error, TimeoutError):
            # Unlike a script, a count does not make Playwright load itself into the page a second time.
            fields = matches(self.window.page, step).locator(f"css={PASSWORD_FIELD}:scope")
            return bool(await asyncio.wait_for(fields.count(), 2))
        return True
