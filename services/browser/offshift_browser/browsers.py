"""The browsers of this replica, and the way to those of the others."""

import asyncio
from contextlib import suppress
from typing import Any

from offshift_browser.life import SANDBOX_GONE, SERVICE_STOPPED, Life
from offshift_browser.once import Once
from offshift_browser.recordings import Recordings
from offshift_browser.registry import Entry, Registry
from offshift_browser.settings import BrowserSettings
from offshift_chassis.service import Service
from offshift_chassis.tasks import pause, when_available
from offshift_contracts import subjects
from offshift_contracts.browser import UNAVAILABLE, EndBrowser, GetBrowser
from offshift_contracts.envelope import Record
from offshift_contracts.events import SandboxReleased
from offshift_contracts.ids import new_id
from offshift_contracts.message import Done, ReplyT, Request
from offshift_contracts.places import FindSandbox
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.projects import ProjectDeleted
from offshift_contracts.usage import UseBrowser

REPLICA = new_id()
FORWARD_SECONDS = 30
WATCH_SECONDS, QUIET_WATCH_SECONDS = 2, 60


class Browsers:
    def __init__(self, service: Service, settings: BrowserSettings, registry: Registry, recordings: Recordings) -> None:
        self._bus, self._tasks, self._settings = service.bus, service.tasks, settings
        self._registry, self._recordings = registry, recordings
        self.address = subjects.replica(service.name, REPLICA)
        self._here: dict[str, Life] = {}
        self._claims, self._suspicion = Once(), asyncio.Event()

    async def find(self, session: str) -> Life | Entry | None:
        """The browser if it runs here, and else the entry of the session's last one, wherever that is or was."""
        if life := self._here.get(session):
            if not life.is_stopping:
                return life
            await life.ended.wait()
        entry = await self._registry.last(session)
        if entry and not entry.ended_at and entry.replica == self.address:
            if life := self._here.get(session):
                return life
            self._suspicion.set()
            raise Unavailable("the browser is starting or stopping")
        return entry

    async def start(self, session: str, person: str | None, start: str) -> Life | Entry:
        """Without a person, for the one whom the sandbox works for."""
        found = await self.find(session)
        if isinstance(found, Life) or (found and not found.ended_at):
            return found
        if life := await self._claims.do(session, lambda: self._launch(session, person, start)):
            return life
        raise Unavailable("another replica is starting the browser")

    async def forward(self, request: Request[ReplyT], entry: Entry) -> ReplyT:
        try:
            return await self._bus.ask(request, to=entry.replica, patience=0, timeout=FORWARD_SECONDS)
        except Unavailable:
            self._suspicion.set()
            raise

    async def end(self, request: EndBrowser, sender: str) -> Done:
        found = await self.find(request.session)
        if isinstance(found, Life) and found.entry.sandbox == request.sandbox:
            await found.stop(request.reason)
        elif isinstance(found, Entry) and not found.ended_at and found.sandbox == request.sandbox:
            await self.forward(request, found)
        return Done()

    async def sandbox_released(self, event: SandboxReleased, record: Record) -> None:
        await self.end(EndBrowser(session=record.subject, sandbox=event.sandbox, reason=SANDBOX_GONE), self._bus.name)

    async def project_deleted(self, event: ProjectDeleted, record: Record) -> None:
        for entry, _ in await self._registry.running():
            if entry.project_id == event.project_id:
                reason = "its project was deleted"
                await self.end(EndBrowser(session=entry.session, sandbox=entry.sandbox, reason=reason), self._bus.name)
        await self._registry.erase_project(event.project_id)

    async def watch_the_others(self) -> None:
        """End the entries that a dead replica has left. Silence alone may be PostgreSQL's, so the replica is asked."""

        async def end_the_lost() -> bool:
            running = await self._registry.running()
            for entry, is_silent in running:
                if is_silent and not await self._is_alive(entry):
                    await self._registry.end(entry.id, SERVICE_STOPPED)
            return bool(running)

        while True:
            await pause(self._suspicion, WATCH_SECONDS if await when_available(end_the_lost) else QUIET_WATCH_SECONDS)
            await asyncio.sleep(0.25)

    async def _is_alive(self, entry: Entry) -> bool:
        if entry.replica == self.address:
            return entry.session in self._here
        with suppress(Refusal):
            question: Request[Any] = GetBrowser(person=entry.person, session=entry.session)
            return bool(await self._bus.ask(question, to=entry.replica, patience=0.5, timeout=10))
        return not self._bus.connection.is_up

    async def _launch(self, session: str, person: str | None, start: str) -> Life | None:
        place = await self._bus.ask(FindSandbox(session=session, keep=True))
        person, browser = person or place.sender, new_id()
        await self._bus.ask(UseBrowser(stretch=browser, person=person, project_id=place.spec.project_id, seconds=0))
        if not (program := self._settings.find_chromium()):
            raise Refusal(UNAVAILABLE, "Chromium is not installed where the browser service runs")
        if len(self._here) >= self._settings.max_browsers:
            detail = f"{len(self._here)} browsers are running, the limit (OFFSHIFT_MAX_BROWSERS): try again later"
            raise Refusal(UNAVAILABLE, detail)
        if not (entry := await self._registry.claim(browser, place, person, start, self.address)):
            return None
        life = self._here[session] = Life(self._bus, entry, self._registry, self._settings)

        async def run() -> None:
            try:
                await life.run(place, program, self._recordings)
            finally:
                if self._here.get(session) is life:
                    del self._here[session]

        self._tasks.spawn(run())
        return life
