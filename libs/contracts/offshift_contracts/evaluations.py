"""Runs of a project's scenarios, fixes for their failures, and the runs that verify those."""

from datetime import datetime
from typing import Annotated, Generic, Literal

from pydantic import Field

from offshift_contracts.commands import Line, PromptText
from offshift_contracts.ids import Commit, Id
from offshift_contracts.message import Event, Model, Reply, ReplyT
from offshift_contracts.scenarios import MOST_SCENARIOS, EvaluationsRequest, Key, Label, Scenario
from offshift_contracts.values import Failure

PASSING_SCORE = 0.7
MOST_MODELS = 10

RunStatus = Literal["waiting", "running", "finishing", "passed", "failed", "error"]
# A failure has the first of these that applies.
FailureCause = Literal[
    "run_error",
    "tool_error",
    "missing_capability",
    "expected_tool_not_used",
    "forbidden_content",
    "missing_content",
    "low_quality",
]
Change = Literal["regressed", "still_failing", "fixed", "new", "still_passing"]


class ModelChoice(Model):
    """What is unset is the project's default."""

    agent: Line | None = None
    model: Line | None = None

    def describe(self) -> str:
        return " ".join(filter(None, (self.agent, self.model)))


class Result(Model):
    passed: bool
    cause: FailureCause | None = None
    reason: str = Field(default="", description="Why it failed, or what the judge said.")
    failed_step: int | None = Field(default=None, description="From 1; 0 if the start page did not open.")
    screenshot: Id | None = Field(default=None, description="An artifact: the page at the end.")
    recording: Id | None = None
    seconds: float = 0
    score: float | None = Field(default=None, description="The judge's, from 0 to 1.")
    answer: str | None = Field(default=None, description="The agent's.")
    tools: tuple[str, ...] = Field(default=(), description="Those that the agent called.")
    session: Id | None = Field(default=None, description="The agent's.")
    judge_session: Id | None = None


class CaseView(Model):
    """A scenario in a run. One with a prompt has a case for each model."""

    key: str
    group: str
    title: str
    model_judged: bool
    model: ModelChoice | None
    result: Result | None = Field(description="Null until it has run.")
    step: str | None = Field(description="The failing step, in words.")
    before: Result | None = Field(default=None, description="In a verification: its result before the fix.")
    change: Change | None = None


class RunFixView(Reply):
    session: Id
    settled: bool = Field(description="Whether any of its prompts has settled.")
    verification: Id | None = Field(description="The run on its latest work.")
    not_verified: str | None = Field(description="Why its latest prompt led to no such run.")


class Verifying(Model):
    run: Id = Field(description="The run whose failures were to be fixed.")
    fix: Id = Field(description="The session whose saved work this run boots.")


class RunSummary(Model):
    run: Id
    project: str
    status: RunStatus = Field(description="`failed`: a scenario did. `error`: the run did not reach its end.")
    reason: str = Field(description="Why it has this status, for a person.")
    error_code: str | None
    person: str
    requested_at: datetime
    ended_at: datetime | None
    total: int
    passed: int
    failed: int
    verifies: Verifying | None


class RunView(RunSummary, Reply):
    session: Id | None = Field(description="Whose sandbox it uses.")
    commit: Commit | None = Field(description="The one that was booted; in a verification, the fix is on top of it.")
    cases: tuple[CaseView, ...]
    fixes: tuple[RunFixView, ...] = Field(description="Oldest first.")


class RunList(Reply):
    runs: tuple[RunSummary, ...]


class RunOptions(Model):
    scenarios: Annotated[tuple[Key, ...], Field(max_length=MOST_SCENARIOS, fail_fast=True)] = Field(
        default=(), description="Only these and those of `groups`. With neither, all."
    )
    groups: Annotated[tuple[Label, ...], Field(max_length=MOST_SCENARIOS, fail_fast=True)] = ()
    models: Annotated[tuple[ModelChoice, ...], Field(max_length=MOST_MODELS, fail_fast=True)] = Field(
        default=(), description="Each prompt runs once for each. By default, the project's."
    )
    judge: ModelChoice = ModelChoice()
    at_once: Annotated[int, Field(ge=1, le=4)] = Field(
        default=1, description="Recorded scenarios side by side. They share the app and its data."
    )
    boot: bool = Field(default=False, description="Boot anew, even if the sandbox is ready on the newest commit.")


class StartRun(EvaluationsRequest[RunView], RunOptions):
    """The caller chooses `run`, the id. A repeated id starts nothing, and is refused with other options."""

    run: Id


class ListRuns(EvaluationsRequest[RunList]):
    """Newest first, from the one after `after`."""

    after: Id | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class AtRun(EvaluationsRequest[ReplyT], Generic[ReplyT]):
    topic = "evaluations"

    run: Id


class GetRun(AtRun[RunView]):
    cases: bool = Field(default=True, description="False leaves them out.")


class StopRun(AtRun[RunView]):
    pass


class FixOptions(Model):
    agent: Line | None = None
    model: Line | None = None
    hint: PromptText | None = Field(default=None, description="Added to what the agent is told.")
    publish: bool = True


class FixRun(AtRun[RunFixView], FixOptions):
    """Start an ordinary session from the run's failures. The caller chooses `session`, the id."""

    session: Id


class RunEvent(Event):
    """A change in the evaluations service's log `run_<id>`. A `case` counts from 0."""

    topic = "run"


class RunRequested(RunEvent):
    run: Id
    project: str
    project_id: Id
    person: Id
    scenarios: tuple[Scenario, ...]
    options: RunOptions
    wait_seconds: float
    verifies: Verifying | None = None
    asked_as: Id | None = Field(default=None, description="A digest of the options as given, to tell a repeat by.")


class RunAwaitsSandbox(RunEvent):
    """The boot that it needs has been asked for."""


class RunStarted(RunEvent):
    session: Id
    commit: Commit | None


class TrialStarted(RunEvent):
    """An agent is to try a scenario's prompt."""

    case: int


class TrialCalledTool(RunEvent):
    call: Id
    tool: str


class TrialToolReplied(RunEvent):
    call: Id
    error: str | None = None
    is_fatal: bool = Field(default=False, description="The browser or the sandbox was gone.")
    recording: Id | None = None
    screenshot: Id | None = None


class TrialAnswered(RunEvent):
    """The judge is next."""

    result: Result


class TrialScored(RunEvent):
    score: float
    reason: str
    missing_capability: bool


class CaseEnded(RunEvent):
    case: int
    result: Result


class RunEnded(RunEvent):
    failure: Failure | None = Field(description="Set if it did not reach its end.")


class RunClosed(RunEvent):
    """All that it started has been stopped."""


class RunFixStarted(RunEvent):
    session: Id


class RunFixSettled(RunEvent):
    session: Id
    position: int = Field(description="Of the prompt's answer, in that session's log.")
    verification: Id | None
    not_verified: str | None
