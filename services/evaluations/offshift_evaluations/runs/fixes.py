"""What follows each answer of a session that is to fix a run's failures."""

from offshift_chassis.bus import Bus
from offshift_chassis.errands import records_of
from offshift_contracts.envelope import Record
from offshift_contracts.evaluations import RunFixSettled, RunRequested, Verifying
from offshift_contracts.events import PromptQueued, PromptSettled
from offshift_contracts.ids import derived_id
from offshift_contracts.reports import ErrorReported, TurnEnded
from offshift_evaluations.runs import notes
from offshift_evaluations.runs.rules import SUPERSEDED
from offshift_evaluations.runs.runs import Runs
from offshift_evaluations.runs.state import Run
from offshift_evaluations.scenarios.library import Library


class Fixes:
    def __init__(self, bus: Bus, runs: Runs, library: Library) -> None:
        self._bus, self._runs, self._library = bus, runs, library

    async def settled(self, run: str, settled: PromptSettled, record: Record) -> None:
        base, session = await self._runs.read(run), record.subject
        person, snapshot, is_latest = await self._work_of(session, settled.prompt, record.position)
        scenarios = (await self._library.read(base.asked.project_id)).scenarios
        verification, why = None, None
        if settled.outcome != "completed":
            why = f"the session {'failed' if settled.failure else 'was stopped'}"
        elif not settled.changes.files:
            why = "the session changed no files"
        elif not scenarios:
            why = "the project has no scenarios any more"
        elif is_latest:
            verification = derived_id(session, snapshot)
            if (await self._runs.read(verification)).failure:
                verification = derived_id(verification, settled.prompt)
            await self._verify(base, session, base.asked.but(run=verification, person=person, scenarios=scenarios))
        else:
            return
        # What was said of the work before still holds after a prompt that was stopped or could not be published.
        if why and is_latest and not (await self._runs.read(derived_id(session, snapshot))).request:
            await notes.not_verified(self._bus, person, session, derived_id(record.id), f"{why.capitalize()}.")
        event = RunFixSettled(session=session, position=record.position, verification=verification, not_verified=why)
        await self._runs.decide(run, lambda it: it.fix_settled(event), cause=record.id)

    async def _verify(self, base: Run, session: str, asked: RunRequested) -> None:
        for older in await self._runs.verifying(session):
            if older != asked.run:
                await self._runs.decide(older, lambda it: it.end(SUPERSEDED), cause=asked.run)
        asked = asked.but(
            verifies=Verifying(run=base.asked.run, fix=session), options=asked.options.but(scenarios=(), groups=())
        )
        await self._runs.decide(asked.run, lambda it: it.request(asked), cause=session)

    async def _work_of(self, session: str, prompt: str, position: int) -> tuple[str, str, bool]:
        """Who sent the prompt, the saved work at its answer, and whether no later turn has changed that."""
        person, then, now = "", "", ""
        async for record in records_of(self._bus, session):
            match event := record.read():
                case PromptQueued() if event.prompt == prompt:
                    person = event.sender
                case TurnEnded() | ErrorReported() if event.checkpoint:
                    now = event.checkpoint.snapshot or ""
                    then = now if record.position < position else then
        return person, then, then == now
