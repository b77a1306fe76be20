"""What the log of a run adds up to."""

from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Literal

from offshift_contracts import evaluations as events
from offshift_contracts.evaluations import ModelChoice, Result, RunRequested
from offshift_contracts.ids import derived_id
from offshift_contracts.message import Event, Model, Stamp
from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import Scenario
from offshift_contracts.values import Failure


class Case(Model):
    scenario: Scenario
    model: ModelChoice | None = None

    @property
    def label(self) -> str:
        return f"{self.scenario.key} ({self.model.describe()})" if self.model else self.scenario.key


class Trial(Model):
    """An agent's try at a scenario's prompt, and then its judging."""

    case: int
    started_at: datetime
    calls: dict[str, str] = {}
    """Each call's tool."""
    replies: dict[str, events.TrialToolReplied] = {}
    answered: Result | None = None
    scored: events.TrialScored | None = None


class Run(Model):
    request: RunRequested | None = None
    requested_at: datetime | None = None
    stage: Literal["requested", "waiting", "running", "finishing", "closed"] = "requested"
    cases: tuple[Case, ...] = ()
    session: str | None = None
    commit: str | None = None
    results: dict[int, Result] = {}
    trial: Trial | None = None
    failure: Failure | None = None
    ended_at: datetime | None = None
    fixes: dict[str, events.RunFixSettled | None] = {}

    @property
    def asked(self) -> RunRequested:
        if not self.request:
            raise no_such_run()
        return self.request

    @property
    def deadline(self) -> datetime | None:
        is_waiting = self.stage in ("requested", "waiting")
        return (
            self.requested_at + timedelta(seconds=self.asked.wait_seconds) if is_waiting and self.requested_at else None
        )

    @property
    def has_ended(self) -> bool:
        return self.stage in ("finishing", "closed")

    @property
    def failures(self) -> list[tuple[Case, Result]]:
        return [(self.cases[case], result) for case, result in sorted(self.results.items()) if not result.passed]

    @property
    def own_boot(self) -> str:
        """The session that it boots, if it needs to."""
        return derived_id(self.asked.run, "boot")

    def agent_of(self, case: int) -> str:
        """The session, and its window in the browser."""
        return derived_id(self.asked.run, "agent", str(case))

    def judge_of(self, case: int) -> str:
        return derived_id(self.asked.run, "judge", str(case))

    @property
    def errand(self) -> str | None:
        """The agent or judge that it waits for."""
        if not self.trial or self.has_ended:
            return None
        return (self.judge_of if self.trial.answered else self.agent_of)(self.trial.case)


def no_such_run() -> Refusal:
    return Refusal(
        "run_not_found", "the project has no such run; `offshift eval list` shows them", HTTPStatus.NOT_FOUND
    )


def evolve(state: Run, event: Event, stamp: Stamp) -> Run:
    trial = state.trial
    match event:
        case RunRequested():
            cases = (
                Case(scenario=scenario, model=model)
                for scenario in event.scenarios
                for model in (event.options.models if scenario.prompt else (None,))
            )
            return Run(request=event.but(scenarios=()), requested_at=stamp.time, cases=tuple(cases))
        case events.RunAwaitsSandbox():
            return state.but(stage="waiting")
        case events.RunStarted():
            return state.but(stage="running", session=event.session, commit=event.commit)
        case events.TrialStarted():
            return state.but(trial=Trial(case=event.case, started_at=stamp.time))
        case events.TrialCalledTool() if trial:
            return state.but(trial=trial.but(calls=trial.calls | {event.call: event.tool}))
        case events.TrialToolReplied() if trial:
            return state.but(trial=trial.but(replies=trial.replies | {event.call: event}))
        case events.TrialAnswered() if trial:
            return state.but(trial=trial.but(answered=event.result))
        case events.TrialScored() if trial:
            return state.but(trial=trial.but(scored=event))
        case events.CaseEnded():
            return state.but(results=state.results | {event.case: event.result}, trial=None)
        case events.RunEnded():
            return state.but(stage="finishing", failure=event.failure, ended_at=stamp.time)
        case events.RunClosed():
            return state.but(stage="closed", trial=None)
        case events.RunFixStarted():
            return state.but(fixes=state.fixes | {event.session: None})
        case events.RunFixSettled():
            return state.but(fixes=state.fixes | {event.session: event})
    raise LookupError(f"the log of a run cannot hold {event.message_type} here")
