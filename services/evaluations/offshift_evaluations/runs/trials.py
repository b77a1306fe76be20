"""A scenario with a prompt: an agent tries it, and a judge scores that."""

import json

from offshift_chassis.bus import Bus
from offshift_chassis.errands import records_of, release
from offshift_contracts.commands import StartSession
from offshift_contracts.events import PromptSettled
from offshift_contracts.limits import keep_start
from offshift_contracts.people import ADMIN
from offshift_contracts.problems import Refusal
from offshift_contracts.transcript import ToolCall, ToolResult
from offshift_evaluations.runs.agent_tools import AgentTools
from offshift_evaluations.runs.errands import agent_session, judge_session
from offshift_evaluations.runs.replays import Replays
from offshift_evaluations.runs.runs import Runs
from offshift_evaluations.runs.state import Run
from offshift_evaluations.stage import close_window

ANSWER_CHARACTERS = 20_000


class Trials:
    def __init__(self, bus: Bus, runs: Runs, replays: Replays, tools: AgentTools) -> None:
        self._bus, self._runs, self._replays, self._tools = bus, runs, replays, tools

    async def start_errand(self, state: Run) -> None:
        if not (state.errand and (trial := state.trial)):
            return
        if trial.answered:
            calls = await self._calls_in(state.agent_of(trial.case))
            await self._start(state, judge_session(state, trial.case, trial.answered.answer or "", calls))
        elif await self._replays.open_browser(state):
            await self._start(state, agent_session(state, trial.case))

    async def errand_settled(self, state: Run, session: str, settled: PromptSettled) -> None:
        """Its sandbox goes first, so that it holds no place in a quota when the next one starts."""
        await release(self._bus, ADMIN, session)
        if state.errand != session:
            return
        assert state.trial and state.session
        offered: list[str] = []
        if not state.trial.answered:
            await close_window(self._bus, state.asked.person, state.session, session)
            offered = [tool.name for tool in await self._tools.offered(state)]
        error = settled.why_not_completed
        answer = keep_start(settled.answer, ANSWER_CHARACTERS)
        await self._runs.decide(
            state.asked.run, lambda it: it.errand_ended(session, error, answer, offered), cause=settled.message_name
        )

    async def _start(self, state: Run, request: StartSession) -> None:
        run, session = state.asked.run, request.session
        try:
            await self._bus.ask(request)
        except Refusal as refusal:
            if refusal.is_passing:
                raise
            error = refusal.detail
            await self._runs.decide(run, lambda it: it.errand_ended(session, error), cause="refused")
        if (await self._runs.read(run)).has_ended:
            await release(self._bus, ADMIN, session)

    async def _calls_in(self, session: str) -> list[str]:
        calls: dict[str, str] = {}
        async for record in records_of(self._bus, session):
            match event := record.read():
                case ToolCall():
                    calls[event.call] = f"{event.tool} {json.dumps(event.input, ensure_ascii=False)}"
                case ToolResult() if event.call in calls:
                    calls[event.call] += f"\n{'failed' if event.failed else 'gave'}: {event.text}"
        return list(calls.values())
