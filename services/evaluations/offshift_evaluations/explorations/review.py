"""What a person may do with an exploration's candidates. Pure."""

from collections.abc import Sequence
from http import HTTPStatus

from offshift_contracts.explorations import Candidate, CandidateEdited, CandidatesReviewed, Verdict
from offshift_contracts.message import Event
from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import Scenario
from offshift_evaluations.explorations.rules import check_size
from offshift_evaluations.explorations.state import Exploration

RUNNING = "exploration_running"


def edit(state: Exploration, request: str, number: int, scenario: Scenario) -> list[Event]:
    if request in state.requests:
        return []
    [candidate] = _named(state, [number])
    _refuse_unless_proposed(candidate)
    check_size(scenario)
    if any(other.scenario.key == scenario.key for other in state.candidates.values() if other.number != number):
        raise Refusal("candidate_exists", f"another candidate has the key {scenario.key}", HTTPStatus.CONFLICT)
    return [CandidateEdited(request=request, number=number, scenario=scenario)]


def to_change(state: Exploration, request: str, numbers: Sequence[int], verdict: Verdict) -> list[Candidate]:
    """Those of them that lack this verdict, if all of them may be given it."""
    if request in state.requests:
        return []
    changing = [candidate for candidate in _named(state, numbers) if candidate.verdict != verdict]
    for candidate in changing:
        if (candidate.verdict, verdict) != ("rejected", "proposed"):
            _refuse_unless_proposed(candidate)
    return changing


def give_verdict(state: Exploration, request: str, candidates: Sequence[Candidate], verdict: Verdict) -> list[Event]:
    """Accepted candidates are scenarios by now, so that verdict wins over any that came in between."""
    numbers = tuple(each.number for each in candidates if state.candidates[each.number].verdict != "accepted")
    if request in state.requests or not numbers:
        return []
    return [CandidatesReviewed(request=request, numbers=numbers, verdict=verdict)]


def _named(state: Exploration, numbers: Sequence[int]) -> list[Candidate]:
    if not state.ended:
        raise Refusal(RUNNING, "the explorer is still at work: wait for it, or stop it", HTTPStatus.CONFLICT)
    if missing := [number for number in numbers if number not in state.candidates]:
        raise Refusal("candidate_not_found", f"there is no candidate {missing[0]}", HTTPStatus.NOT_FOUND)
    return [state.candidates[number] for number in sorted(set(numbers))]


def _refuse_unless_proposed(candidate: Candidate) -> None:
    if candidate.verdict != "proposed":
        is_rejected = candidate.verdict == "rejected"
        advice = "reconsider it first" if is_rejected else f"change or remove the scenario {candidate.scenario.key}"
        detail = f"candidate {candidate.number} was {candidate.verdict}: {advice}"
        raise Refusal(f"candidate_{candidate.verdict}", detail, HTTPStatus.CONFLICT)
