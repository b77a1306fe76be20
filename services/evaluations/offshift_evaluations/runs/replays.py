"""Replaying a run's recorded scenarios, with no model."""

import asyncio

from offshift_chassis.bus import Bus
from offshift_contracts.browser import NOT_RUNNING, Replay, Replayed
from offshift_contracts.ids import derived_id, new_id
from offshift_contracts.problems import Refusal
from offshift_evaluations.runs import scoring
from offshift_evaluations.runs.rules import Decision
from offshift_evaluations.runs.runs import Runs
from offshift_evaluations.runs.state import Run
from offshift_evaluations.stage import start_browser, stop_browser

# A browser that ends, as at a restart, is no fault of the scenario's. One that keeps ending stops the run.
BROWSER_RESTARTS = 2


class Replays:
    def __init__(self, bus: Bus, runs: Runs) -> None:
        self._bus, self._runs = bus, runs

    async def replay_all(self, state: Run) -> None:
        if state.stage != "running" or not await self.open_browser(state):
            return
        run = state.asked.run
        left = iter([n for n, case in enumerate(state.cases) if case.scenario.steps and n not in state.results])

        async def work() -> None:
            for case in left:
                if not await self._replay(state, case):
                    return

        works = (work() for _ in range(state.asked.options.at_once))
        for error in filter(None, await asyncio.gather(*works, return_exceptions=True)):
            raise error
        await self._runs.decide(run, Decision.carry_on, cause="replay")

    async def open_browser(self, state: Run) -> bool:
        """Whether the run goes on."""
        asked = state.asked
        assert state.session
        sign_in = (await start_browser(self._bus, asked.person, state.session, asked.run)).sign_in
        if (await self._runs.read(asked.run)).has_ended:
            # Its end may have come before the browser had started, and found nothing to stop.
            await stop_browser(self._bus, asked.person, state.session, asked.run)
            return False
        if sign_in and sign_in.outcome != "signed_in" and any(case.scenario.signed_in for case in state.cases):
            raise Refusal("sign_in_failed", f"the test account could not sign in: {sign_in.detail}")
        return True

    async def _replay(self, state: Run, case: int) -> bool:
        """Whether the run goes on."""
        if not (replayed := await self._ask_browser(state, case)):
            return False
        result = scoring.of_replay(state.cases[case].scenario, replayed)
        state = await self._runs.decide(state.asked.run, lambda it: it.replayed(case, result), cause="replay")
        return not state.has_ended

    async def _ask_browser(self, state: Run, case: int) -> Replayed | None:
        scenario, restarts = state.cases[case].scenario, 0
        request = Replay(
            person=state.asked.person,
            session=state.session,
            replay=derived_id(state.asked.run, str(case)),
            steps=scenario.steps,
            title=scenario.key,
            signed_in=scenario.signed_in,
        )
        while True:
            try:
                return await self._bus.ask(request, patience=None)
            except Refusal as refusal:
                if refusal.code != NOT_RUNNING or restarts == BROWSER_RESTARTS:
                    raise
            if (await self._runs.read(state.asked.run)).has_ended or not await self.open_browser(state):
                return None
            request, restarts = request.but(replay=new_id()), restarts + 1
