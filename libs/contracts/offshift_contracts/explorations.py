"""Explorations: an agent walks a project's app and proposes scenarios, which a person reviews.

An exploration's id is also that of the explorer's session.
"""

from datetime import datetime
from typing import Annotated, Generic, Literal

from pydantic import Field

from offshift_contracts.commands import Line, PromptText
from offshift_contracts.ids import Id
from offshift_contracts.message import Event, Model, Reply, ReplyT
from offshift_contracts.scenarios import EvaluationsRequest, Scenario
from offshift_contracts.values import Failure

DEFAULT_STEPS, MOST_STEPS = 150, 1000
DEFAULT_MINUTES, MOST_MINUTES = 15, 120
MOST_CANDIDATES = 200
CANDIDATE_BYTES = 50_000

ExplorationStatus = Literal["exploring", "ending", "review", "failed"]
Ending = Literal["finished", "out_of_steps", "out_of_minutes", "stopped", "failed"]
Verdict = Literal["proposed", "accepted", "rejected"]
CandidateNumber = Annotated[int, Field(ge=1, le=MOST_CANDIDATES)]
CandidateNumbers = Annotated[tuple[CandidateNumber, ...], Field(min_length=1, max_length=MOST_CANDIDATES)]


class Evidence(Model):
    """What happened when a candidate's steps were replayed in a new window."""

    passed: bool
    failed_step: int | None = Field(description="From 1; 0 if the start page did not open.")
    reason: str | None
    screenshot: Id | None = Field(description="An artifact: the page at the end.")
    recording: Id


class Finding(Model):
    scenario: Scenario
    expected: str = Field(description="What the app should do, in words.")
    observed: str = Field(description="What the explorer says that it saw.")
    found_at: str = Field(description="The page's path.")


class Candidate(Finding):
    number: int
    verdict: Verdict = "proposed"
    confirmed: bool = Field(default=False, description="Its steps passed in a replay. If not, the app may have a bug.")
    evidence: Evidence | None = Field(default=None, description="Null if these very steps were not replayed.")
    edited_by: str | None = None
    reviewed_by: str | None = None


class ExplorationOptions(Model):
    steps: Annotated[int, Field(ge=1, le=MOST_STEPS)] = Field(default=DEFAULT_STEPS, description="Browser tool calls.")
    minutes: Annotated[float, Field(gt=0, le=MOST_MINUTES)] = DEFAULT_MINUTES
    focus: PromptText | None = Field(default=None, description="What to look at, added to what the explorer is told.")
    agent: Line | None = Field(default=None, description="By default the project's, else `claude`.")
    model: Line | None = None


class ExplorationSummary(Model):
    exploration: Id
    project: str
    status: ExplorationStatus = Field(description="`ending`: its explorer and its browser are being stopped.")
    ending: Ending | None
    reason: str = Field(description="Why it has this status, for a person.")
    error_code: str | None
    person: str
    started_at: datetime
    deadline: datetime
    ended_at: datetime | None
    steps_used: int
    steps_allowed: int
    proposed: int = Field(description="Candidates that await review.")
    accepted: int
    rejected: int


class ExplorationView(ExplorationSummary, Reply):
    options: ExplorationOptions
    session: Id | None = Field(description="The explorer's, once it has started.")
    sandbox_session: Id = Field(description="Whose sandbox and browser it uses.")
    recording: Id | None = Field(description="Of the walk.")
    notice: str | None = Field(description="Such as that the test account could not sign in.")
    report: str = Field(description="The explorer's last words.")
    candidates: tuple[Candidate, ...]


class ExplorationList(Reply):
    explorations: tuple[ExplorationSummary, ...]


class ListExplorations(EvaluationsRequest[ExplorationList]):
    """Newest first, from the one after `after`."""

    after: Id | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class AtExploration(EvaluationsRequest[ReplyT], Generic[ReplyT]):
    """Reading needs `read_project`, and all else `run_session`."""

    topic = "evaluations"

    exploration: Id


class StartExploration(AtExploration[ExplorationView], ExplorationOptions):
    """The caller chooses the id, and a repeated one starts nothing. 409: `sandbox_not_ready`, `exploration_running`."""


class GetExploration(AtExploration[ExplorationView]):
    pass


class StopExploration(AtExploration[ExplorationView]):
    pass


class ChangeCandidates(AtExploration[ExplorationView]):
    """Refused with 409 `exploration_running` until the walk has ended."""

    topic = "evaluations"

    request: Id = Field(description="A repeated id changes nothing.")


class ReviewCandidates(ChangeCandidates):
    """All or none. Accepted ones become scenarios, for good; `proposed` reconsiders rejected ones."""

    candidates: CandidateNumbers
    verdict: Verdict


class EditCandidate(ChangeCandidates):
    candidate: CandidateNumber
    scenario: Scenario


class ExplorationEvent(Event):
    """A change in the evaluations service's log `exploration_<id>`."""

    topic = "exploration"


class ExplorationStarted(ExplorationEvent):
    exploration: Id
    project: str
    project_id: Id
    person: Id
    sandbox_session: Id
    options: ExplorationOptions


class ExplorationPrepared(ExplorationEvent):
    """Nothing more will be started for it."""

    has_explorer: bool = False
    recording: Id | None = None
    notice: str | None = None


class ExplorerStepped(ExplorationEvent):
    call: Id


class CandidateProposed(ExplorationEvent):
    """It replaces an earlier one with this number."""

    call: Id
    number: int
    finding: Finding


class CandidateReplayed(ExplorationEvent):
    number: int
    evidence: Evidence


class ExplorationEnded(ExplorationEvent):
    ending: Ending
    failure: Failure | None = None
    report: str = ""


class ExplorationClosed(ExplorationEvent):
    """All that it started has been stopped."""


class CandidateEdited(ExplorationEvent):
    request: Id
    number: int
    scenario: Scenario


class CandidatesReviewed(ExplorationEvent):
    request: Id
    numbers: tuple[int, ...]
    verdict: Verdict
