"""What happens in an exploration's walk. Pure. The first ending stands."""

import re
from datetime import datetime
from http import HTTPStatus

from offshift_contracts import explorations as events
from offshift_contracts.explorations import CANDIDATE_BYTES, MOST_CANDIDATES, Ending, Evidence, Finding
from offshift_contracts.message import Event
from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import Scenario
from offshift_contracts.values import Failure
from offshift_evaluations.explorations.state import Exploration

# A browser drops tabs and line ends from an address, and reads a backslash as a slash.
_OWN_PATH = re.compile(r"/(?![/\\])[^\t\r\n]*")


def over() -> Refusal:
    return Refusal("exploration_over", "The exploration is over. End your turn now.", HTTPStatus.CONFLICT)


def start(state: Exploration, started: events.ExplorationStarted) -> list[Event]:
    return [] if state.start else [started]


def prepare(state: Exploration, prepared: events.ExplorationPrepared) -> list[Event]:
    return [] if state.prepared else [prepared]


def end(state: Exploration, ending: Ending, failure: Failure | None = None, report: str = "") -> list[Event]:
    return [] if state.ended else [events.ExplorationEnded(ending=ending, failure=failure, report=report)]


def expire(state: Exploration, now: datetime) -> list[Event]:
    return end(state, "out_of_minutes") if now >= state.deadline else []


def close(state: Exploration) -> list[Event]:
    return [] if state.is_closed else [events.ExplorationClosed()]


def step(state: Exploration, call: str, now: datetime) -> list[Event]:
    """Only a step past the budget ends the walk, so an explorer that has used it up can still propose."""
    if state.ended or call in state.steps:
        return []
    if not state.steps_left:
        return end(state, "out_of_steps")
    return expire(state, now) or [events.ExplorerStepped(call=call)]


def propose(state: Exploration, call: str, finding: Finding) -> list[Event]:
    """A key that was proposed before replaces that candidate."""
    if state.ended:
        raise over()
    if call in state.proposals:
        return []
    check_size(finding.scenario)
    for each in finding.scenario.steps:
        if each.do == "navigate" and not _OWN_PATH.fullmatch(each.value or ""):
            raise Refusal("invalid_request", f"navigate to a path of the app, such as /cart, not to {each.value}")
    numbers = {candidate.scenario.key: number for number, candidate in state.candidates.items()}
    number = numbers.get(finding.scenario.key, len(numbers) + 1)
    if number > MOST_CANDIDATES:
        raise Refusal("too_many_candidates", f"There are {MOST_CANDIDATES} candidates, the most. End your turn now.")
    return [events.CandidateProposed(call=call, number=number, finding=finding)]


def replayed(state: Exploration, call: str, scenario: Scenario, evidence: Evidence) -> list[Event]:
    """Evidence for steps that have been replaced or edited since is dropped."""
    candidate = state.candidates[state.proposals[call]]
    if candidate.scenario != scenario or candidate.evidence:
        return []
    return [events.CandidateReplayed(number=candidate.number, evidence=evidence)]


def check_size(scenario: Scenario) -> None:
    if (size := len(scenario.model_dump_json(exclude_defaults=True).encode())) > CANDIDATE_BYTES:
        raise Refusal("candidate_too_large", f"it has {size:,} bytes as JSON, and the limit is {CANDIDATE_BYTES:,}")
