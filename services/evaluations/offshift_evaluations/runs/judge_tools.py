"""The judge's one tool."""

from collections.abc import Sequence

from pydantic import Field

from offshift_chassis.lending import arguments_of, listed
from offshift_contracts.evaluations import TrialScored
from offshift_contracts.message import Model
from offshift_contracts.tools import CallTool, Tool, ToolReply
from offshift_evaluations.runs.rules import trial_over
from offshift_evaluations.runs.runs import Runs


class GiveScore(Model):
    """Give your verdict on the agent's work."""

    reason: str = Field(min_length=1, max_length=2000, description="What met the rubric, and what did not.")
    score: float = Field(ge=0, le=1, description="0 if nothing meets the rubric, 1 if all does.")
    missing_capability: bool = Field(default=False, description="The app and its tools offer no way to do the task.")


TOOLS: dict[str, type[Model]] = {"give_score": GiveScore}


class JudgeTools:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    async def list(self, session: str) -> Sequence[Tool]:
        return listed(TOOLS)

    async def call(self, request: CallTool) -> ToolReply:
        scored = TrialScored(**dict(arguments_of(request, TOOLS)))
        if not (run := await self._runs.awaiting(request.session)):
            raise trial_over()
        await self._runs.decide(run, lambda it: it.score(request.session, scored), cause=request.tool)
        return ToolReply(text="Your score is recorded. End your turn now.")
