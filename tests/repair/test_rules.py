"""The rules of a project's sandbox, as short stories."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from offshift_contracts.ids import new_id
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import ErrandDismissed, Helper, HelpStarted, ProjectBootFailed
from offshift_contracts.values import Failure
from offshift_projects.boots.describe import sandbox_view
from offshift_projects.boots.rules import Decision
from offshift_projects.boots.state import ProjectSandbox

AGENT = Helper(kind="coding_agent", agent="codex")
ASSISTANT = Helper(kind="setup_assistant", agent="claude")
BASE, NEWER = "a" * 40, "b" * 40


def failure(session, code="setup_failed", base=BASE):
    return ProjectBootFailed(session=session, person="ada", base=base, failure=Failure(code=code, message="exit 1"))


class Story:
    def __init__(self, offer=AGENT):
        self.state, self.offer, self.now, self.log = ProjectSandbox(), offer, datetime(2030, 1, 1, tzinfo=UTC), []

    def when(self, command):
        self.now += timedelta(seconds=1)
        decision = Decision(self.state, 3, self.now)
        command(decision)
        self.state = ProjectSandbox.model_validate_json(decision.state.model_dump_json())
        self.log += decision.events
        return decision.events

    @property
    def view(self):
        return sandbox_view(self.state, 3, None)

    def boot(self, **options):
        return self.when(lambda it: it.boot(new_id(), "ada", **options))

    def fails(self, code="setup_failed"):
        return self.when(lambda it: it.boot_failed(failure(self.view.session, code), self.offer))

    def succeeds(self):
        return self.when(lambda it: it.boot_succeeded(self.view.session))

    def help_ends(self, error=None, changed=True, session=None):
        return self.when(lambda it: it.help_ended(session or self.view.help.session, error, changed_files=changed))

    def session_fails(self, session, started_at=None, base=BASE):
        started_at = started_at or self.now + timedelta(seconds=0.5)
        return self.when(lambda it: it.session_failed_to_boot(failure(session, base=base), started_at, self.offer))

    def publishes(self):
        self.when(lambda it: it.publish("write", "ada", "ready"))
        for _ in range(2):
            install = self.state.install
            self.when(lambda it, at=install: it.install_step_ended(at.session, at.prompt, "completed", "branch", None))


def failed(offer=AGENT):
    story = Story(offer)
    story.boot()
    story.fails()
    return story


def mended():
    story = failed()
    story.help_ends()
    story.succeeds()
    return story


def refusal(story, command):
    with pytest.raises(Refusal) as raised:
        story.when(command)
    return raised.value


def test_a_repair_that_changed_files_resumes_the_boot_from_its_work_unaccepted():
    story = failed()
    repair = story.view.help.session
    assert (story.view.state, story.view.tries_left) == ("failed", 2)
    started = story.help_ends()[-1]
    assert (started.seed, started.accepted, story.view.state) == (repair, False, "booting")


@pytest.mark.parametrize(
    ("error", "changed", "reason"), [(None, False, "changed no files"), ("it crashed", True, "it crashed")]
)
def test_any_other_repair_leaves_the_boots_own_failure(error, changed, reason):
    story = failed()
    story.help_ends(error, changed)
    view = story.view
    assert (view.state, view.error_code, view.help, view.fix) == ("failed", "setup_failed", None, None)
    assert reason in view.reason


def test_both_helpers_share_three_tries_which_a_persons_try_does_not_use_and_a_good_boot_resets():
    story = failed()
    story.offer = ASSISTANT
    story.help_ends()
    story.fails()
    story.when(lambda it: it.ask_to_retry(story.view.help.session, "call"))
    story.help_ends(changed=False)
    story.offer = AGENT
    story.fails()
    story.help_ends()
    story.fails()
    assert (story.view.help, story.view.reason) == (None, "all 3 automatic tries are used")
    story.boot()
    story.fails()
    assert story.view.help is None

    story.when(lambda it: it.ask_for_help("own", "bo", AGENT, None))
    assert story.help_ends()[-1].person == "bo"
    assert story.state.tries == 3
    story.succeeds()
    assert story.view.tries_left == 3


def test_without_a_helper_the_state_says_why_and_no_try_is_used():
    story = failed("there is no model key")
    assert (story.view.reason, story.view.tries_left) == ("there is no model key", 3)
    assert refusal(story, lambda it: it.ask_for_help("own", "ada", story.offer, None)).code == "no_help"


def test_a_failure_that_is_in_no_step_gets_no_help():
    story = Story()
    story.boot()
    story.fails("clone_failed")
    assert (story.view.state, story.view.help) == ("failed", None)


def test_the_assistant_retries_once_a_run_and_only_if_it_asked():
    story = failed(ASSISTANT)
    session = story.view.help.session
    story.when(lambda it: it.ask_to_retry(session, "one"))
    assert story.when(lambda it: it.ask_to_retry(session, "one")) == []
    assert refusal(story, lambda it: it.ask_to_retry(session, "two")).code == "retry_asked"
    assert story.help_ends()[-1].seed is None
    assert refusal(story, lambda it: it.request_secret(session, "KEY")).code == "help_over"

    story.fails()
    story.help_ends()
    assert (story.view.state, story.view.help) == ("failed", None)


@pytest.mark.parametrize(
    "end",
    [
        lambda it: it.stop("bo"),
        lambda it: it.stop("bo", "project_deleted"),
        lambda it: it.stop("bo", "repository_changed"),
        lambda it: it.boot("other", "bo"),
    ],
)
def test_help_for_a_sandbox_that_was_stopped_deleted_or_replaced_is_dismissed_and_starts_nothing(end):
    story = failed()
    repair = story.view.help.session
    assert story.when(end)[0] == ErrandDismissed(session=repair, person="bo")
    assert story.help_ends(session=repair) == []


def test_nothing_starts_for_a_deleted_project():
    story = Story()
    story.when(lambda it: it.stop("ada", "project_deleted"))
    assert story.session_fails("one") == []
    assert refusal(story, lambda it: it.once("request", lambda it: it.boot("boot", "ada"))).status == 404


def test_sessions_that_fail_together_get_help_once_however_late_the_news_comes():
    story = Story()
    together = story.now
    assert isinstance(story.session_fails("one", together)[-1], HelpStarted)
    assert story.session_fails("two", together) == []
    story.help_ends(changed=False)
    assert story.session_fails("three", together) == story.session_fails("one", together) == []
    assert isinstance(story.session_fails("later")[-1], HelpStarted)


def test_a_fix_that_awaits_its_merge_is_not_made_again():
    story = mended()
    assert story.session_fails("one") == story.session_fails("two", base=NEWER) == []
    story.publishes()
    assert story.session_fails("three") == []
    assert isinstance(story.session_fails("four", base=NEWER)[-1], HelpStarted)


def test_nor_is_it_when_the_project_is_booted_before_the_merge():
    story = mended()
    story.publishes()
    story.boot()
    story.fails()
    story.session_fails("one")
    assert (story.view.help, story.view.tries_left, "waits to be merged" in story.view.reason) == (None, 3, True)
    assert isinstance(story.session_fails("two", base=NEWER)[-1], HelpStarted)


def test_a_new_boot_keeps_the_fix_until_it_is_published_or_left_out():
    story = mended()
    assert story.boot()[-1].seed
    story.succeeds()
    story.publishes()
    assert story.boot()[-1].seed is None
    assert mended().boot(fresh=True)[-1].seed is None


def test_accepting_names_the_fix_and_does_not_carry_over_to_the_next():
    story = failed()
    story.help_ends()
    fix = story.view.fix.session
    story.fails()
    assert refusal(story, lambda it: it.accept("another", "boot", "ada")).code == "not_the_fix"
    assert story.when(lambda it: it.accept(fix, "boot", "ada"))[-1].accepted
    story.fails()
    assert not story.help_ends()[-1].accepted


def test_publishing_needs_the_sandbox_ready_and_names_its_state():
    for story, seen, state in (
        (Story(), "ready", "stopped"),
        (failed(), "ready", "failed"),
        (mended(), *["stopped"] * 2),
    ):
        refused = refusal(story, lambda it, seen=seen: it.publish("write", "ada", seen))
        assert (refused.status, refused.code, refused.fields) == (409, "sandbox_not_ready", {"state": state})


def test_a_request_that_comes_again_decides_nothing():
    story = Story()
    story.when(lambda it: it.once("first", lambda it: it.boot("first", "ada")))
    story.boot()
    assert story.when(lambda it: it.once("first", lambda it: it.boot("first", "ada"))) == []


@pytest.mark.parametrize("seed", range(20))
def test_news_that_comes_again_at_any_later_time_decides_nothing(seed):
    dice, story, told = random.Random(seed), Story(), []
    for _ in range(60):
        view, started_at, session = story.view, story.now + timedelta(seconds=0.5), new_id()
        boot, helper = view.session or "none", view.help.session if view.help else "none"
        news = dice.choice(
            [
                lambda it, boot=boot: it.boot_failed(failure(boot), AGENT),
                lambda it, boot=boot: it.boot_succeeded(boot),
                lambda it, helper=helper: it.help_ended(helper, None, changed_files=True),
                lambda it, session=session: it.once(session, lambda it: it.boot(session, "ada")),
                lambda it, session=session, at=started_at: it.session_failed_to_boot(failure(session), at, AGENT),
            ]
        )
        with suppress(Refusal):
            if story.when(news):
                told.append(news)
        if told:
            assert story.when(dice.choice(told)) == []
        assert story.state.tries <= 3
    assert len(told) > 5
