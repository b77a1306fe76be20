"""Recording a window, beside its steps and never in their way."""

import asyncio
import base64
from datetime import UTC, datetime
from time import monotonic

from playwright.async_api import Error

from offshift_browser.recordings import PICTURE_TYPE, Artifact, Recordings
from offshift_browser.running.camera import Camera, ShowsSecret
from offshift_chassis.tasks import pause, when_available
from offshift_contracts.browser import RecordedStep
from offshift_contracts.ids import new_id
from offshift_contracts.steps import Step

LIVE_SECONDS = 0.1
# A page often changes just after a step. Pictures that no step asked for are kept at most this often.
AFTERWARDS_SECONDS = 1
TRIES = 3


class Recorder:
    def __init__(self, recordings: Recordings, camera: Camera, most_bytes: int) -> None:
        self.id, self._recordings, self._camera, self._most_bytes = new_id(), recordings, camera, most_bytes
        self._size, self._is_capped, self._count = 0, False, 0
        self._steps: list[RecordedStep] = []
        self._artifacts: list[Artifact] = []
        self._promised: str | None = None
        """The id of the next picture, which the steps since the last one name."""
        self.stored: set[str] = set()
        self._kept, self._kept_at = "", 0.0
        self._is_ending, self.wake = False, asyncio.Event()

    @property
    def has_work(self) -> bool:
        return bool(self._promised or self._steps or self._artifacts)

    async def run(self, browser: str, title: str) -> None:
        """Returns once `end` was called and all is stored."""
        await when_available(lambda: self._recordings.begin(self.id, browser, title))
        while self.has_work or not self._is_ending:
            promised, self._promised = self._promised, None
            self.wake.clear()
            if promised or not self._is_ending:
                await self._photograph(promised)
            await self._store()
            if not self._is_ending:
                rest = AFTERWARDS_SECONDS if promised else None
                await pause(self.wake, LIVE_SECONDS if self._camera.is_watched else rest)
        await when_available(lambda: self._recordings.end(self.id))

    def end(self) -> None:
        self._is_ending = True
        self.wake.set()

    def note(self, step: Step, url: str, error: str | None) -> RecordedStep:
        self._count += 1
        recorded = RecordedStep(
            number=self._count, step=step, at=datetime.now(UTC), url=url, error=error, screenshot=self.next_picture()
        )
        self._steps.append(recorded)
        return recorded

    def next_picture(self) -> str | None:
        """It is taken when `wake` is set, which a tool call does once it has its answer."""
        self._promised = None if self._is_capped else self._promised or new_id()
        return self._promised

    def keep(self, artifact: str, media_type: str, data: bytes) -> bool:
        if self._size + len(data) > self._most_bytes:
            self._is_capped = True
        else:
            self._size += len(data)
            self._artifacts.append(Artifact(artifact, media_type, datetime.now(UTC), data))
        return not self._is_capped

    async def _photograph(self, promised: str | None) -> None:
        for _ in range(TRIES):
            try:
                picture, may_keep = await self._camera.take()
            except (ShowsSecret, TimeoutError):
                return
            except Error:
                # The page was being replaced.
                await asyncio.sleep(0.03)
                continue
            is_news = picture != self._kept and monotonic() - self._kept_at >= AFTERWARDS_SECONDS
            if may_keep and not self._is_capped and (promised or is_news):
                self._kept, self._kept_at = picture, monotonic()
                self.keep(promised or new_id(), PICTURE_TYPE, base64.b64decode(picture))
            return

    async def _store(self) -> None:
        steps, artifacts, self._steps, self._artifacts = self._steps, self._artifacts, [], []
        if steps or artifacts:
            await when_available(
                lambda: self._recordings.add(self.id, steps, artifacts, self._size, capped=self._is_capped)
            )
            self.stored.update(artifact.id for artifact in artifacts)
