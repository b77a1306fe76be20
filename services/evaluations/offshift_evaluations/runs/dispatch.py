"""Carrying out what a run's log has decided, and telling it the news. Each step may run twice, and in any order."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from offshift_chassis.bus import Bus
from offshift_chassis.consumer import consume
from offshift_chassis.errands import release
from offshift_contracts import evaluations as events
from offshift_contracts.envelope import Record
from offshift_contracts.events import PromptSettled
from offshift_contracts.people import ADMIN
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import (
    SANDBOX_LOG_PREFIX,
    ProjectBootFailed,
    ProjectBootSucceeded,
    ProjectSandboxStopped,
)
from offshift_contracts.projects import ProjectDeleted
from offshift_evaluations.runs import notes
from offshift_evaluations.runs.errands import FIX_PREFIX
from offshift_evaluations.runs.fixes import Fixes
from offshift_evaluations.runs.replays import Replays
from offshift_evaluations.runs.rules import PROJECT_DELETED, SUPERSEDED, Decision
from offshift_evaluations.runs.runs import LOG_PREFIX, Runs
from offshift_evaluations.runs.state import Run
from offshift_evaluations.runs.trials import Trials
from offshift_evaluations.runs.waiting import Waiting
from offshift_evaluations.stage import close_window, stop_browser

PART = "runs"
# A run holds one of these for as long as it replays.
RUNS_AT_ONCE = 64


@dataclass
class Dispatcher:
    bus: Bus
    runs: Runs
    waiting: Waiting
    replays: Replays
    trials: Trials
    fixes: Fixes

    async def start(self) -> None:
        await self._on(events.RunRequested, self.waiting.begin)
        await self._on(events.RunStarted, self.replays.replay_all)
        await self._on(events.TrialStarted, self.trials.start_errand)
        await self._on(events.TrialAnswered, self.trials.start_errand)
        await self._on(events.RunEnded, self._close)
        await consume(self.bus, PromptSettled, self._prompt_settled, part=PART)
        await consume(self.bus, ProjectDeleted, self._project_deleted, sender="projects", part=PART)
        for news in (ProjectBootSucceeded, ProjectBootFailed, ProjectSandboxStopped):
            await consume(self.bus, news, self._sandbox_changed, sender="projects", part=PART)

    async def _on(self, event_type: type[events.RunEvent], step: Callable[[Run], Awaitable[None]]) -> None:
        async def handle(event: events.RunEvent, record: Record) -> None:
            state = await self.runs.read(record.subject.removeprefix(LOG_PREFIX))
            try:
                await step(state)
            except Refusal as refusal:
                await self.waiting.refused(state, refusal)

        await consume(self.bus, event_type, handle, sender=self.bus.name, at_once=RUNS_AT_ONCE)

    async def _close(self, state: Run) -> None:
        if state.stage != "finishing":
            return
        asked = state.asked
        if state.session:
            if state.trial:
                await release(self.bus, ADMIN, state.agent_of(state.trial.case))
                await release(self.bus, ADMIN, state.judge_of(state.trial.case))
                await close_window(self.bus, asked.person, state.session, state.agent_of(state.trial.case))
            await stop_browser(self.bus, asked.person, state.session, asked.run)
        if asked.verifies:
            await release(self.bus, ADMIN, state.own_boot)
            if state.failure != SUPERSEDED:
                await notes.tell_fix(self.bus, state, await self.runs.read(asked.verifies.run))
        await self.runs.decide(asked.run, Decision.close, cause="closed")

    async def _prompt_settled(self, settled: PromptSettled, record: Record) -> None:
        session, reply_to = record.subject, settled.reply_to if settled.caller == self.bus.name else ""
        if reply_to.startswith(LOG_PREFIX):
            state = await self.runs.read(reply_to.removeprefix(LOG_PREFIX))
            if session != state.own_boot:
                await self.trials.errand_settled(state, session, settled)
            elif state.has_ended:
                await release(self.bus, ADMIN, session)
            else:
                await self.waiting.look(state.asked.run)
        elif reply_to.startswith(FIX_PREFIX):
            await self.fixes.settled(reply_to.removeprefix(FIX_PREFIX), settled, record)
        elif run := await self.runs.fixed_by(session):
            await self.fixes.settled(run, settled, record)

    async def _sandbox_changed(self, event: object, record: Record) -> None:
        for run in await self.runs.under_way(record.subject.removeprefix(SANDBOX_LOG_PREFIX)):
            await self.waiting.look(run)

    async def _project_deleted(self, event: ProjectDeleted, record: Record) -> None:
        for run in await self.runs.under_way(event.project_id):
            await self.runs.decide(run, lambda it: it.end(PROJECT_DELETED), cause=record.id)
