"""Starting and stopping what an exploration uses. Each step follows a committed event, and may run twice."""

from typing import Any

from pydantic import ValidationError

from offshift_chassis.bus import describe
from offshift_chassis.consumer import consume
from offshift_chassis.errands import release
from offshift_contracts.browser import START_SECONDS, DriveBrowser
from offshift_contracts.envelope import Record
from offshift_contracts.events import PromptSettled
from offshift_contracts.explorations import Ending, ExplorationEnded, ExplorationPrepared, ExplorationStarted
from offshift_contracts.ids import derived_id
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ProjectDeleted
from offshift_evaluations.explorations import rules
from offshift_evaluations.explorations.errands import explorer_session
from offshift_evaluations.explorations.explorations import LOG_PREFIX, Explorations
from offshift_evaluations.shared import Shared
from offshift_evaluations.stage import close_window, start_browser, stop_browser

PART = "explorations"


def drive(started: ExplorationStarted, call: str, tool: str, arguments: dict[str, Any]) -> DriveBrowser:
    where = {"person": started.person, "session": started.sandbox_session, "window": started.exploration}
    return DriveBrowser(**where, call=call, tool=tool, arguments=arguments, own_origin=True)


class Dispatcher:
    def __init__(self, shared: Shared, explorations: Explorations) -> None:
        self._bus, self._library, self._explorations = shared.bus, shared.library, explorations

    async def start(self) -> None:
        await consume(self._bus, ExplorationStarted, self._started, sender=self._bus.name)
        await consume(self._bus, ExplorationEnded, self._ended, sender=self._bus.name)
        await consume(self._bus, PromptSettled, self._prompt_settled, part=PART)
        await consume(self._bus, ProjectDeleted, self._project_deleted, sender="projects", part=PART)

    async def close_if_ended(self, exploration: str) -> None:
        """Whatever starts a browser or opens a window calls this afterwards, since the end may have overtaken it."""
        state = await self._explorations.read(exploration)
        if not (state.ended and state.prepared):
            return
        person, session = state.started.person, state.started.sandbox_session
        await release(self._bus, person, exploration)
        await close_window(self._bus, person, session, exploration)
        await stop_browser(self._bus, person, session, exploration)
        await self._explorations.decide(exploration, lambda state, now: rules.close(state), cause="closed")

    async def _started(self, started: ExplorationStarted, record: Record) -> None:
        if not (await self._explorations.read(started.exploration)).prepared:
            prepared = await self._prepare(started)
            await self._explorations.decide(
                started.exploration, lambda state, now: rules.prepare(state, prepared), cause=record.id
            )
        await self.close_if_ended(started.exploration)

    async def _prepare(self, started: ExplorationStarted) -> ExplorationPrepared:
        prepared = ExplorationPrepared()
        try:
            if not await self._has_ended(started):
                prepared = await self._open_window(started)
            if not await self._has_ended(started):
                existing = (await self._library.read(started.project_id)).scenarios
                await self._bus.ask(explorer_session(started, existing, prepared.notice))
                prepared = prepared.but(has_explorer=True)
        except ValidationError as error:
            await self._explorations.fail(started, "invalid_request", describe(error))
        except Refusal as refusal:
            if refusal.is_passing:
                raise
            await self._explorations.fail(started, refusal.code, refusal.detail)
        return prepared

    async def _open_window(self, started: ExplorationStarted) -> ExplorationPrepared:
        sign_in = (await start_browser(self._bus, started.person, started.sandbox_session, started.exploration)).sign_in
        look = drive(started, derived_id(started.exploration, "open"), "browser_snapshot", {})
        opened = await self._bus.ask(look, patience=START_SECONDS)
        is_signed_out = sign_in and sign_in.outcome != "signed_in"
        notice = f"The test account could not sign in: {sign_in.detail}" if sign_in and is_signed_out else None
        return ExplorationPrepared(recording=opened.recording, notice=notice)

    async def _has_ended(self, started: ExplorationStarted) -> bool:
        return (await self._explorations.read(started.exploration)).ended is not None

    async def _ended(self, ended: ExplorationEnded, record: Record) -> None:
        await self.close_if_ended(record.subject.removeprefix(LOG_PREFIX))

    async def _prompt_settled(self, settled: PromptSettled, record: Record) -> None:
        if settled.caller != self._bus.name or settled.reply_to != LOG_PREFIX + record.subject:
            return
        started = (await self._explorations.read(record.subject)).started
        if settled.outcome == "failed" and settled.failure:
            await self._explorations.fail(started, settled.failure.code, settled.failure.message)
        else:
            ending: Ending = "finished" if settled.outcome == "completed" else "stopped"
            await self._explorations.decide(
                record.subject, lambda state, now: rules.end(state, ending, report=settled.answer), cause=record.id
            )
        # A sandbox whose turn was cut short is kept until that turn has been saved.
        await release(self._bus, started.person, started.exploration)

    async def _project_deleted(self, deleted: ProjectDeleted, record: Record) -> None:
        if exploration := await self._explorations.open_in(deleted.project_id):
            started = (await self._explorations.read(exploration)).started
            await self._explorations.fail(started, "project_deleted", "the project was deleted")
