import pytest

from offshift_contracts import events, reports
from offshift_contracts.problems import Refusal
from offshift_contracts.transcript import Text
from offshift_sessions.core import describe, hosts
from tests.sessions.story import BASE, NO_WORK, WORK, Story, names


def said(story):
    return "".join(event.text for event in story.recorded(Text))


def test_only_the_next_report_is_appended():
    story = Story("p1").boot()
    a, b, c = (Text(text=letter) for letter in "abc")
    assert story.report(b, after=3) == []
    assert story.assignment().reported == 2
    story.report(a, after=2)
    story.report(a, b, c, after=2)
    assert story.report(a, b, after=2) == []
    assert (said(story), story.assignment().reported) == ("abc", 5)


def test_the_first_host_to_claim_keeps_the_sandbox():
    story = Story("p1")
    story.claim("one")
    assert story.claim("one") == []
    with pytest.raises(Refusal, match="another host"):
        story.claim("two")


def test_a_new_owner_fences_the_one_before_and_carries_on_from_its_count():
    story = Story("p1").boot()
    story.report(Text(text="a"))
    story.claim(owner="second")
    with pytest.raises(Refusal, match="another owner"):
        story.report(Text(text="stale"), fence=1)
    story.report(Text(text="a"), Text(text="b"), after=2, fence=2)
    assert said(story) == "ab"


@pytest.mark.parametrize("status", ["completed", "FAILED", "Cancelled", "canceled"])
def test_a_probe_that_finds_the_run_ended_fails_its_prompt(status):
    story = Story("p1").boot()
    story.do(hosts.probed, story.sandbox, status)
    assert (story.outcomes, story.view.error_code) == (["failed"], "sandbox_lost")


@pytest.mark.parametrize("status", ["running", "booting", "", "unknown", "error", "complete"])
def test_any_other_status_means_alive(status):
    story = Story("p1").boot()
    assert story.do(hosts.probed, story.sandbox, status) == []


def test_a_probe_answered_after_the_turns_end_does_not_settle_it():
    story = Story("p1").boot()
    story.end_turn()
    story.do(hosts.probed, story.sandbox, "failed")
    assert story.outcomes == [None]


def test_a_lost_host_fails_the_running_prompt_once_and_the_next_goes_elsewhere():
    story = Story("p1", "p2").boot()
    lost = story.sandbox
    story.do(hosts.host_lost, lost, 600)
    assert story.do(hosts.host_lost, lost, 600) == story.end_turn(sandbox=lost) == []
    assert (story.view.prompts[0].error_code, story.view.status) == ("host_lost", "queued")
    assert story.boot().assignment().turn.prompt == "p2"


def test_an_idle_sandbox_is_released_and_the_next_one_starts_from_its_checkpoint():
    story = Story("p1", publish=False).boot()
    assert story.wait(hours=5) == []
    story.end_turn()
    assert story.wait(minutes=9) == []
    assert names(story.wait(minutes=1)) == ["sandbox_released"]
    story.send("p2")
    story.claim("two")
    lease = describe.lease(story.state, story.sandbox, 30)
    assert (lease.base, lease.checkpoint, lease.spec.ref) == (BASE, WORK, "main")


def test_a_turn_that_never_reached_a_closing_sandbox_goes_to_the_next():
    story = Story("p1", "p2").boot()
    story.end_turn(NO_WORK)
    story.report(reports.SandboxClosed(sandbox=story.sandbox, turn=1, reason="room"))
    assert (story.outcomes, story.boot().assignment().turn.prompt) == (["completed", None], "p2")


@pytest.mark.parametrize("turn", [1, None])
def test_a_turn_that_may_have_begun_is_not_run_again(turn):
    story = Story("p1").boot()
    story.report(reports.SandboxClosed(sandbox=story.sandbox, turn=turn, reason="restarted"))
    assert (story.outcomes, len(story.recorded(events.TurnStarted))) == (["failed"], 1)
