"""An exploration's decisions, as stories."""

from datetime import UTC, datetime, timedelta

import pytest

from offshift_contracts.explorations import (
    MOST_CANDIDATES,
    Evidence,
    ExplorationOptions,
    ExplorationStarted,
    Finding,
)
from offshift_contracts.message import Stamp
from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import Scenario
from offshift_contracts.values import Failure
from offshift_evaluations.explorations import review, rules
from offshift_evaluations.explorations.describe import view_of
from offshift_evaluations.explorations.state import Exploration, evolve

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PASSED = Evidence(passed=True, failed_step=None, reason=None, screenshot="picture", recording="film")


def scenario(key, *steps):
    return Scenario(key=key, steps=[*steps, {"do": "expect_text", "value": key}])


def finding(key, *steps):
    return Finding(scenario=scenario(key, *steps), expected="it shows", observed="it showed", found_at="/")


class Story:
    def __init__(self, **options):
        self.state = Exploration()
        names = {"exploration": "e", "project": "shop", "project_id": "p", "person": "admin", "sandbox_session": "s"}
        self.when(rules.start, ExplorationStarted(**names, options=ExplorationOptions(**options)))

    def when(self, rule, *arguments):
        events = rule(self.state, *arguments)
        for event in events:
            self.state = evolve(self.state, event, Stamp(NOW, "admin", ""))
        # As a snapshot is stored and read.
        self.state = Exploration.model_validate_json(self.state.model_dump_json())
        return events

    def refusal(self, rule, *arguments):
        with pytest.raises(Refusal) as raised:
            self.when(rule, *arguments)
        return raised.value.code

    def review(self, request, numbers, verdict):
        return self.when(review.give_verdict, request, review.to_change(self.state, request, numbers, verdict), verdict)

    @property
    def view(self):
        return view_of(self.state)


@pytest.fixture
def ended():
    story = Story()
    for key in ("one", "two"):
        story.when(rules.propose, key, finding(key))
        story.when(rules.replayed, key, scenario(key), PASSED)
    story.when(rules.end, "finished")
    return story


def test_a_repeated_call_is_one_step_and_only_a_step_past_the_budget_ends_the_walk():
    story = Story(steps=2)
    for call in ("a", "a", "b", "b"):
        story.when(rules.step, call, NOW)
    story.when(rules.propose, "c", finding("late"))
    assert (story.view.status, story.view.steps_used) == ("exploring", 2)
    story.when(rules.step, "d", NOW)
    assert (story.view.ending, story.view.steps_used, story.view.proposed) == ("out_of_steps", 2, 1)
    assert story.refusal(rules.propose, "e", finding("later")) == "exploration_over"


def test_no_step_is_taken_after_the_deadline():
    story = Story(minutes=1)
    assert story.when(rules.expire, NOW + timedelta(seconds=59)) == []
    story.when(rules.step, "a", NOW + timedelta(seconds=60))
    assert (story.view.ending, story.view.steps_used) == ("out_of_minutes", 0)


def test_the_first_ending_stands_and_review_begins_once_all_is_stopped(ended):
    assert ended.when(rules.end, "failed", Failure(code="late", message="late")) == []
    assert ended.view.status == "ending"
    ended.when(rules.close)
    assert (ended.view.status, ended.view.reason, ended.when(rules.close)) == ("review", "the explorer finished", [])


def test_a_key_proposed_again_replaces_its_candidate_and_old_evidence_is_dropped():
    story, back = Story(), {"do": "back"}
    story.when(rules.propose, "a", finding("one"))
    story.when(rules.propose, "b", finding("one", back))
    assert story.when(rules.propose, "a", finding("one")) == []
    assert story.when(rules.replayed, "a", scenario("one"), PASSED) == []
    assert [(each.scenario, each.confirmed) for each in story.view.candidates] == [(scenario("one", back), False)]


@pytest.mark.parametrize("address", ["https://a.example/", "//a.example", "/\\a.example", "/\t/a.example", "file:///"])
def test_a_candidate_navigates_only_to_paths_of_the_app(address):
    away = finding("one", {"do": "navigate", "value": address})
    assert Story().refusal(rules.propose, "a", away) == "invalid_request"


def test_candidates_are_limited_in_number_and_size():
    story, state = Story(), Story().state
    assert story.refusal(rules.propose, "a", finding("big", {"do": "press", "value": "x" * 50_000})) == (
        "candidate_too_large"
    )
    for number in range(MOST_CANDIDATES):
        [event] = rules.propose(state, f"c{number}", finding(f"key{number}"))
        state = evolve(state, event, Stamp(NOW, "", ""))
    story.state = state
    assert story.refusal(rules.propose, "more", finding("more")) == "too_many_candidates"
    assert story.when(rules.propose, "again", finding("key0"))


def test_nothing_is_reviewed_during_the_walk():
    story = Story()
    story.when(rules.propose, "a", finding("one"))
    assert story.refusal(review.to_change, "r", [1], "accepted") == "exploration_running"


def test_a_rejected_candidate_is_reconsidered_before_it_is_accepted_and_an_accepted_one_stays(ended):
    ended.review("r1", [1], "rejected")
    assert ended.refusal(review.to_change, "r2", [1, 2], "accepted") == "candidate_rejected"
    ended.review("r3", [1], "proposed")
    assert ended.review("r1", [1], "rejected") == []
    ended.review("r4", [1, 2], "accepted")
    assert ended.refusal(review.to_change, "r5", [1], "rejected") == "candidate_accepted"
    assert ended.refusal(review.edit, "r6", 1, scenario("other")) == "candidate_accepted"
    assert ended.refusal(review.to_change, "r7", [3], "accepted") == "candidate_not_found"
    assert (ended.view.proposed, ended.view.accepted, ended.view.rejected) == (0, 2, 0)


@pytest.mark.parametrize("order", [("accepted", "rejected"), ("rejected", "accepted")])
def test_an_acceptance_that_races_a_rejection_wins(ended, order):
    seen = review.to_change(ended.state, "r", [1], "accepted")
    for verdict in order:
        ended.when(review.give_verdict, verdict, seen, verdict)
    assert ended.view.candidates[0].verdict == "accepted"


def test_only_an_edit_of_the_steps_loses_the_evidence(ended):
    ended.when(review.edit, "r1", 1, scenario("one").but(title="Renamed"))
    ended.when(review.edit, "r2", 2, scenario("two", {"do": "back"}))
    assert [(each.confirmed, each.evidence) for each in ended.view.candidates] == [(True, PASSED), (False, None)]
    assert ended.refusal(review.edit, "r3", 2, scenario("one")) == "candidate_exists"
