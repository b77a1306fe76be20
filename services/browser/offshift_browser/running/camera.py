"""Pictures of a window: after each step, and several a second while someone watches."""

import asyncio
from contextlib import suppress
from itertools import count
from time import monotonic

from playwright.async_api import Error

from offshift_browser.masks import Masks
from offshift_browser.running.site import Failed
from offshift_browser.running.window import Window

SHOT_SECONDS = 5
_QUALITY = {"format": "jpeg", "quality": 70, "optimizeForSpeed": True}
_TEXT = "() => document.documentElement?.innerText ?? ''"
_TEXT_AND_INPUTS = f"""() => [({_TEXT})(), ...[...document.querySelectorAll(
    "input:not([type=password], [type=hidden]), textarea")].map(field => field.value)].join(" ")"""
# One count for all windows, so that a watcher notices a change of window too.
_numbers = count(1)


class ShowsSecret(Failed):
    def __init__(self) -> None:
        super().__init__("the page shows a secret, so no picture is made of it; a snapshot masks it")


class Camera:
    def __init__(self, window: Window, masks: Masks) -> None:
        self._window, self._masks = window, masks
        self._shutter, self._changed = asyncio.Lock(), asyncio.Event()
        self.number, self.latest = 0, ""
        self.watched_until = 0.0
        self.is_private = False
        """A person drives: pictures hide nothing, and are for them alone."""

    @property
    def is_watched(self) -> bool:
        return monotonic() < self.watched_until

    async def take(self) -> tuple[str, bool]:
        """A JPEG in base64, and whether it may be recorded. Raises `ShowsSecret`."""
        async with self._shutter:
            if self.is_private:
                await self._window.show_inputs(True)
            picture = await self._shoot(None if self.is_private else _TEXT)
            if picture != self.latest:
                self._show(picture)
            return picture, not self.is_private

    async def take_with_inputs(self) -> str:
        """For the agent, which reads them in a snapshot anyway."""
        async with self._shutter:
            try:
                await self._window.show_inputs(True)
                return await self._shoot(_TEXT_AND_INPUTS)
            finally:
                await self._window.show_inputs(False)

    async def set_private(self, is_private: bool) -> None:
        async with self._shutter:
            self.is_private = is_private
            self._show("")
            if not is_private:
                # A page that is being replaced comes with its inputs hidden.
                with suppress(Error, TimeoutError):
                    await asyncio.wait_for(self._window.show_inputs(False), SHOT_SECONDS)

    async def changed(self) -> None:
        await self._changed.wait()

    async def require_no_secret(self, reading: str | None = _TEXT) -> None:
        if reading and self._masks:
            texts = await self._window.in_each_frame(reading)
            if self._masks.are_in("\n".join(map(str, texts))):
                raise ShowsSecret

    async def _shoot(self, reading: str | None) -> str:
        """The text is read on both sides of the picture, since the page may change meanwhile."""
        async with asyncio.timeout(SHOT_SECONDS):
            while True:
                await self.require_no_secret(reading)
                if picture := await self._capture():
                    await self.require_no_secret(reading)
                    return picture

    async def _capture(self) -> str | None:
        """None if the page was replaced meanwhile, in which case Chromium may never answer."""
        page, replaced = self._window.page, asyncio.Event()

        def notice(frame: object) -> None:
            if frame is page.main_frame:
                replaced.set()

        page.on("framenavigated", notice)
        shot = asyncio.create_task(self._window.devtools.send("Page.captureScreenshot", _QUALITY))
        waiting = asyncio.create_task(replaced.wait())
        try:
            await asyncio.wait([shot, waiting], return_when=asyncio.FIRST_COMPLETED)
            return str(shot.result()["data"]) if shot.done() else None
        finally:
            page.remove_listener("framenavigated", notice)
            shot.cancel()
            waiting.cancel()

    def _show(self, picture: str) -> None:
        self.number, self.latest = next(_numbers), picture
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()
