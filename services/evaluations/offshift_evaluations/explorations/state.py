"""What an exploration's log adds up to."""

from datetime import datetime, timedelta
from http import HTTPStatus

from offshift_contracts import explorations as events
from offshift_contracts.explorations import Candidate, ExplorationEnded, ExplorationPrepared, ExplorationStarted
from offshift_contracts.message import Event, Model, Stamp
from offshift_contracts.problems import Refusal


def no_such_exploration() -> Refusal:
    return Refusal("exploration_not_found", "the project has no such exploration", HTTPStatus.NOT_FOUND)


class Exploration(Model):
    start: tuple[ExplorationStarted, datetime] | None = None
    prepared: ExplorationPrepared | None = None
    steps: tuple[str, ...] = ()
    """The tool calls that were counted."""
    candidates: dict[int, Candidate] = {}
    proposals: dict[str, int] = {}
    """The candidate that each tool call proposed."""
    ended: ExplorationEnded | None = None
    ended_at: datetime | None = None
    is_closed: bool = False
    requests: tuple[str, ...] = ()

    @property
    def started(self) -> ExplorationStarted:
        if not self.start:
            raise no_such_exploration()
        return self.start[0]

    @property
    def started_at(self) -> datetime:
        assert self.start
        return self.start[1]

    @property
    def deadline(self) -> datetime:
        return self.started_at + timedelta(minutes=self.started.options.minutes)

    @property
    def steps_left(self) -> int:
        return self.started.options.steps - len(self.steps)

    def changing(self, numbers: tuple[int, ...], **changes: object) -> "Exploration":
        changed = {number: self.candidates[number].but(**changes) for number in numbers}
        return self.but(candidates=self.candidates | changed)


def evolve(state: Exploration, event: Event, stamp: Stamp) -> Exploration:
    if isinstance(event, events.CandidateEdited | events.CandidatesReviewed):
        state = state.but(requests=(*state.requests, event.request))
    match event:
        case events.ExplorationStarted():
            return state.but(start=(event, stamp.time))
        case events.ExplorationPrepared():
            return state.but(prepared=event)
        case events.ExplorerStepped():
            return state.but(steps=(*state.steps, event.call))
        case events.CandidateProposed(number=number):
            candidates = state.candidates | {number: Candidate(number=number, **dict(event.finding))}
            return state.but(candidates=candidates, proposals=state.proposals | {event.call: number})
        case events.CandidateReplayed():
            return state.changing((event.number,), evidence=event.evidence, confirmed=event.evidence.passed)
        case events.ExplorationEnded():
            return state.but(ended=event, ended_at=stamp.time)
        case events.ExplorationClosed():
            return state.but(is_closed=True)
        case events.CandidateEdited(scenario=after):
            before = state.candidates[event.number].scenario
            if (before.steps, before.signed_in) != (after.steps, after.signed_in):
                state = state.changing((event.number,), evidence=None, confirmed=False)
            return state.changing((event.number,), scenario=after, edited_by=stamp.actor)
        case events.CandidatesReviewed():
            reviewer = None if event.verdict == "proposed" else stamp.actor
            return state.changing(event.numbers, verdict=event.verdict, reviewed_by=reviewer)
    raise LookupError(f"an exploration's log cannot hold {event.message_type}")
