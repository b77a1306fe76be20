import pytest

from offshift_contracts import events, limits, reports
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Failure
from offshift_sessions.core import callers
from tests.sessions.story import BROKEN, HEAD, NO_WORK, Story, names, queued


def test_each_step_has_its_own_status():
    story = Story("p1")
    assert (story.view.status, story.view.reason) == ("queued", "waiting for a sandbox host with free capacity")
    story.claim()
    story.report(reports.BootStepStarted(sandbox=story.sandbox, step="setup"))
    assert (story.view.status, story.view.reason) == ("booting", "boot step: setup")
    story.boot()
    assert story.view.status == "working"
    story.report(reports.ModelFailed(sandbox=story.sandbox, message="429"))
    assert (story.view.status, story.view.reason) == ("retrying", "429")
    story.report(reports.ModelUsed(sandbox=story.sandbox, input_tokens=5, output_tokens=2))
    assert (story.view.status, story.view.usage.input_tokens) == ("working", 5)
    story.end_turn()
    assert (story.view.status, story.outcomes) == ("publishing", [None])
    story.published("p1")
    assert (story.view.status, story.outcomes, story.view.branch) == ("idle", ["completed"], "offshift/mend-it-s1")


def test_no_change_completes_with_no_branch():
    story = Story("p1").boot()
    assert names(story.end_turn(NO_WORK)) == ["turn_ended", "prompt_settled"]
    assert (story.outcomes, story.view.branch) == (["completed"], None)


def test_a_refused_push_fails_the_prompt_and_can_be_published_again():
    story = Story("p1").boot()
    story.end_turn()
    story.published("p1", Failure(code="push_refused", message="protected"))
    assert (story.outcomes, story.view.error) == (["failed"], "protected")
    assert names(story.send("again", kind="publish")) == ["prompt_queued", "publish_requested"]
    assert story.published("p1") == []
    story.published("again")
    assert (story.outcomes, story.view.outcome, story.view.branch) == (["failed"], "completed", "offshift/mend-it-s1")


def test_work_is_only_saved_when_publishing_is_off():
    story = Story("p1", publish=False).boot()
    story.end_turn()
    assert (story.outcomes, story.view.branch, story.state.checkpoint.head) == (["completed"], None, HEAD)


def test_prompts_of_several_people_run_in_order_under_their_own_names():
    story = Story("p1").boot()
    story.send("p2", sender="second")
    story.end_turn()
    assert story.assignment().turn is None
    story.published("p1")
    assert (story.assignment().turn.author.name, story.assignment().turn.branch) == ("second", story.view.branch)


def test_a_repeated_prompt_never_runs_again():
    story = Story("p1").boot()
    story.end_turn(NO_WORK)
    assert story.send("p1") == story.do(callers.start, story.started, queued("p1")) == []
    assert story.assignment().turn is None


def test_a_session_id_cannot_be_started_with_another_prompt():
    story = Story("p1")
    with pytest.raises(Refusal, match="another request"):
        story.do(callers.start, story.started, queued("other"))


def test_a_full_queue_is_refused():
    story = Story(*(f"p{number}" for number in range(limits.UNFINISHED_PROMPTS)))
    with pytest.raises(Refusal, match="at most 100 unfinished"):
        story.send("more")


def test_a_fatal_error_is_recorded_first_and_fails_every_queued_prompt():
    story = Story("p1", "p2", "p3")
    story.claim()
    assert names(story.error()) == ["error_reported", *["prompt_settled"] * 3, "session_failed", "sandbox_released"]
    assert [settled.failure for settled in story.recorded(events.PromptSettled)] == [BROKEN] * 3
    assert (story.view.status, story.view.reason) == ("failed", BROKEN.message)


def test_a_fatal_error_fails_a_running_prompt():
    story = Story("p1", "p2").boot()
    story.error()
    assert story.outcomes == ["failed", "failed"]


def test_a_fatal_error_with_nothing_to_settle_only_fails_the_session():
    story = Story("p1").boot()
    story.end_turn(NO_WORK)
    assert names(story.error()) == ["error_reported", "session_failed", "sandbox_released"]
    assert (story.view.status, story.outcomes) == ("failed", ["completed"])


def test_an_error_that_is_not_fatal_changes_nothing():
    story = Story("p1").boot()
    before = story.view
    assert names(story.error(fatal=False)) == ["error_reported"]
    assert story.view == before.but(position=before.position + 1)


def test_a_fatal_error_before_the_turns_end_decides():
    story = Story("p1").boot()
    sandbox = story.sandbox
    story.error()
    assert story.end_turn(sandbox=sandbox) == []
    assert story.outcomes == ["failed"]


def test_after_the_turns_end_only_the_publish_result_decides():
    story = Story("p1", "p2").boot()
    story.end_turn()
    story.error()
    assert story.stop("p1") == []
    assert story.outcomes == [None, "failed"]
    story.published("p1")
    assert story.outcomes == ["completed", "failed"]


def test_a_follow_up_to_a_failed_session_gets_a_new_sandbox_that_the_old_one_cannot_fail():
    story = Story("p1").boot()
    old = story.sandbox
    story.error()
    story.send("p2")
    assert story.sandbox != old
    story.boot()
    assert names(story.error(sandbox=old)) == ["error_reported"]
    assert (story.view.status, story.outcomes) == ("working", ["failed", None])


@pytest.mark.parametrize("result", [{}, {"failure": BROKEN}])
def test_a_stop_survives_a_result_that_arrives_late(result):
    story = Story("p1", "p2").boot()
    story.stop("p1")
    assert (story.assignment().stop, story.outcomes) == (1, [None, None])
    story.end_turn(**result)
    assert (story.outcomes, story.view.prompts[0].error) == (["cancelled", None], None)
    assert (story.state.checkpoint.head, story.assignment().turn.number, story.assignment().stop) == (HEAD, 2, 1)


def test_a_stop_after_the_result_changes_nothing():
    story = Story("p1").boot()
    story.end_turn(NO_WORK)
    assert story.stop("p1") == []


def test_a_stopped_prompt_is_cancelled_even_if_its_sandbox_dies():
    story = Story("p1").boot()
    story.stop("p1")
    story.error()
    assert story.outcomes == ["cancelled"]


def test_a_stop_during_the_boot_releases_the_sandbox_and_no_turn_starts():
    story = Story("p1")
    story.claim()
    sandbox = story.sandbox
    story.stop("p1")
    assert story.report(reports.SandboxReady(sandbox=sandbox), sandbox=sandbox) == []
    assert (story.outcomes, story.assignment(sandbox).released) == (["cancelled"], True)


def test_a_queued_prompt_can_be_withdrawn():
    story = Story("p1", "p2", "p3").boot()
    story.stop("p2")
    assert (story.outcomes, story.assignment().stop) == ([None, "cancelled", None], None)
    story.end_turn(NO_WORK)
    assert story.assignment().turn.prompt == "p3"


def test_with_execution_disabled_a_running_turn_ends_and_nothing_else_starts():
    story = Story("p1", "p2").boot()
    story.disable("maintenance")
    with pytest.raises(Refusal, match="maintenance"):
        story.send("p3")
    story.end_turn()
    story.published("p1")
    assert (story.outcomes, story.view.error_code) == (["completed", "failed"], "execution_disabled")
    assert len(story.recorded(events.TurnStarted)) == 1
