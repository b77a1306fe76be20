import itertools

import pytest

from offshift_contracts import events
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Answer, Question
from tests.sessions.story import Story, names

NAME = Question(name="name", kind="text", text="Which name?")
COLOUR = Question(name="colour", kind="choice", text="Which colour?", choices=("Red", "Blue"))
SURE = Question(name="sure", kind="confirm", text="Go on?")
TOKEN = Question(name="TOKEN", kind="secret", text="The token?")


def paused(*questions, prompts=("p1",)):
    story = Story(*prompts).boot()
    story.end_turn(questions=questions)
    return story


def refusal(action, *arguments, **details):
    with pytest.raises(Refusal) as raised:
        action(*arguments, **details)
    return raised.value.code


def test_a_paused_prompt_waits_visibly_and_holds_up_the_next():
    story = paused(NAME, SURE, prompts=("p1", "p2"))
    assert (story.view.status, story.view.reason) == ("waiting", "waiting for a person to answer: name, sure")
    assert (story.view.pause.questions, story.assignment().turn) == ((NAME, SURE), None)


@pytest.mark.parametrize(
    "answers", list(itertools.permutations([("name", "x"), ("colour", " blue"), Answer(name="sure", declined=True)]))
)
def test_it_resumes_once_when_the_last_request_is_closed_in_any_order(answers):
    story = paused(NAME, COLOUR, SURE)
    decided = [names(story.answer(1, given)) for given in answers]
    assert decided == [["input_answered"], ["input_answered"], ["input_answered", "turn_started"]]
    given = {answer.name: answer.value for answer in story.assignment().turn.answers}
    assert given == {"name": "x", "colour": "Blue", "sure": None}


def test_of_two_answers_the_first_counts_and_its_repeat_is_harmless():
    story = paused(NAME, SURE)
    story.answer(1, ("name", "first"), request="r1")
    assert refusal(story.answer, 1, ("name", "second")) == "already_answered"
    story.answer(1, ("sure", "Y"))
    assert story.answer(1, ("name", "first"), request="r1") == []
    assert refusal(story.answer, 1, ("sure", "no")) == "pause_closed"
    assert [answer.value for answer in story.assignment().turn.answers] == ["first", "yes"]


def test_an_answer_to_an_old_pause_is_refused():
    story = paused(NAME)
    story.answer(1, ("name", "x"))
    story.end_turn(questions=[NAME])
    assert refusal(story.answer, 1, ("name", "x")) == "pause_closed"
    assert story.view.pause.pause == 2


@pytest.mark.parametrize(
    ("given", "code"),
    [
        (("colour", "green"), "invalid_answer"),
        (("sure", "perhaps"), "invalid_answer"),
        (("TOKEN", "in the clear"), "invalid_answer"),
        (("TOKEN", None), "invalid_answer"),
        (("other", "x"), "unknown_question"),
    ],
)
def test_a_wrong_answer_records_nothing(given, code):
    story = paused(NAME, COLOUR, SURE, TOKEN)
    assert refusal(story.answer, 1, ("name", "x"), given) == code
    assert story.view.pause.answers == ()


def test_a_secret_is_named_for_the_rest_of_its_prompt_and_not_for_the_next():
    story = paused(TOKEN, prompts=("p1", "p2"))
    story.answer(1, ("TOKEN", None), secrets="held")
    story.end_turn(questions=[SURE])
    story.answer(2, ("sure", "yes"))
    assert story.assignment().turn.secrets == (("held", "TOKEN"),)
    story.end_turn()
    story.published("p1")
    assert story.assignment().turn.secrets == ()


def test_an_unanswered_pause_expires_and_a_late_answer_is_refused():
    story = paused(NAME, SURE)
    story.answer(1, ("name", "x"))
    story.wait(hours=23)
    assert story.outcomes == [None]
    story.wait(hours=1)
    assert (story.outcomes, story.view.error_code) == (["failed"], "input_expired")
    assert refusal(story.answer, 1, ("sure", "yes")) == "pause_closed"


def test_an_answered_pause_does_not_expire():
    story = paused(NAME)
    story.answer(1, ("name", "x"))
    assert story.wait(days=2) == []


@pytest.mark.parametrize("ending", [lambda story: story.wait(minutes=10), Story.error])
def test_a_pause_outlasts_its_sandbox(ending):
    story = paused(NAME)
    ending(story)
    assert (story.state.sandbox, story.view.status) == (None, "waiting")
    story.answer(1, ("name", "x"))
    assert story.boot().assignment().turn.answers == (Answer(name="name", value="x"),)


def test_a_stop_and_a_question_give_one_cancellation_in_both_orders():
    asked_first, stopped_first = paused(NAME), Story("p1").boot()
    asked_first.stop("p1")
    stopped_first.stop("p1")
    stopped_first.end_turn(questions=[NAME])
    assert asked_first.outcomes == stopped_first.outcomes == ["cancelled"]
    assert refusal(asked_first.answer, 1, ("name", "x")) == "pause_closed"
    assert stopped_first.recorded(events.InputRequested) == []


def test_nothing_resumes_while_execution_is_disabled():
    story = paused(NAME)
    story.disable()
    assert refusal(story.answer, 1, ("name", "x")) == "execution_disabled"
    assert story.view.status == "waiting"
