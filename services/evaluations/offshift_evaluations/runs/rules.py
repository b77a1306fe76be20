"""What happens to a run. Pure. News that is not awaited decides nothing."""

from collections.abc import Collection
from datetime import datetime

from offshift_contracts import evaluations as events
from offshift_contracts.deciding import Deciding
from offshift_contracts.evaluations import Result
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Failure
from offshift_evaluations.runs import scoring
from offshift_evaluations.runs.state import Run, Trial, evolve

MOST_TOOL_CALLS = 150

PROJECT_DELETED = Failure(code="project_deleted", message="the project was deleted")
SANDBOX_STOPPED = Failure(code="sandbox_stopped", message="the sandbox was stopped before it was ready")
SUPERSEDED = Failure(code="superseded", message="the fix has changed again, and a newer run verifies that")


class Decision(Deciding[Run]):
    def __init__(self, state: Run, now: datetime) -> None:
        super().__init__(state, evolve, now)

    def request(self, requested: events.RunRequested) -> None:
        if not self.state.request:
            self.record(requested)

    def await_sandbox(self) -> None:
        if self.state.stage == "requested":
            self.record(events.RunAwaitsSandbox())

    def sandbox_ready(self, session: str, commit: str | None) -> None:
        if self.state.stage == "waiting":
            self.record(events.RunStarted(session=session, commit=commit))

    def sandbox_lost(self, failure: Failure) -> None:
        if self.state.stage == "waiting":
            self.end(failure)

    def tick(self) -> None:
        if (deadline := self.state.deadline) and deadline <= self.now:
            limit = f"{self.state.asked.wait_seconds:g} seconds (OFFSHIFT_RUN_WAIT_SECONDS)"
            self.end(Failure(code="wait_timed_out", message=f"the sandbox was not ready within {limit}"))

    def end(self, failure: Failure | None) -> None:
        if self.state.request and not self.state.has_ended:
            self.record(events.RunEnded(failure=failure))

    def close(self) -> None:
        if self.state.stage == "finishing":
            self.record(events.RunClosed())

    def replayed(self, case: int, result: Result) -> None:
        if self.state.stage == "running" and case not in self.state.results:
            self.record(events.CaseEnded(case=case, result=result))

    def carry_on(self) -> None:
        """Once the recorded scenarios have their results: one trial at a time, and then the end."""
        state = self.state
        if state.stage != "running" or state.trial:
            return
        case = next((case for case in range(len(state.cases)) if case not in state.results), None)
        if case is None:
            self.end(None)
        else:
            self.record(events.TrialStarted(case=case))

    def call_tool(self, session: str, call: str, tool: str) -> None:
        if call in (calls := trial_in(self.state, session).calls):
            return
        if len(calls) >= MOST_TOOL_CALLS:
            raise Refusal("too_many_calls", f"a scenario allows {MOST_TOOL_CALLS} tool calls; give your answer now")
        self.record(events.TrialCalledTool(call=call, tool=tool))

    def tool_replied(self, session: str, replied: events.TrialToolReplied) -> None:
        if replied.call not in trial_in(self.state, session).replies:
            self.record(replied)

    def score(self, session: str, scored: events.TrialScored) -> None:
        if trial_in(self.state, session).scored != scored:
            self.record(scored)

    def errand_ended(self, session: str, error: str | None, answer: str = "", offered: Collection[str] = ()) -> None:
        """`offered` are the tools that the agent had."""
        state, trial = self.state, self.state.trial
        if not trial or state.errand != session:
            return
        scenario = state.cases[trial.case].scenario
        if trial.answered:
            result = scoring.of_judging(trial, trial.answered.but(judge_session=session), error)
        elif error:
            result = scoring.run_error(self._facts(trial, session, answer), f"the agent did not finish: {error}")
        else:
            result = scoring.of_answer(scenario, trial, self._facts(trial, session, answer), offered)
        if scenario.rubric and not trial.answered and result.cause != "run_error":
            self.record(events.TrialAnswered(result=result))
        else:
            self.record(events.CaseEnded(case=trial.case, result=result))
            self.carry_on()

    def fix_started(self, session: str) -> None:
        if session not in self.state.fixes:
            self.record(events.RunFixStarted(session=session))

    def fix_settled(self, settled: events.RunFixSettled) -> None:
        self.fix_started(settled.session)
        before = self.state.fixes[settled.session]
        if not before or before.position < settled.position:
            self.record(settled)

    def _facts(self, trial: Trial, session: str, answer: str) -> Result:
        replies = list(reversed(trial.replies.values()))
        return Result(
            passed=False,
            answer=answer,
            session=session,
            tools=tuple(dict.fromkeys(trial.calls.values())),
            seconds=(self.now - trial.started_at).total_seconds(),
            recording=next((reply.recording for reply in replies if reply.recording), None),
            screenshot=next((reply.screenshot for reply in replies if reply.screenshot), None),
        )


def trial_in(state: Run, session: str) -> Trial:
    if not state.trial or state.errand != session:
        raise trial_over()
    return state.trial


def trial_over() -> Refusal:
    return Refusal("trial_over", "no run waits for this session any more; end your turn")
