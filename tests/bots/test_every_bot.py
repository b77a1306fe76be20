"""What holds for every bot, on the real stack and with a real agent. Only the platform and the model are stand-ins."""

import pytest

from offshift_cli.demo.script import Call, EndTurn, Hang, Run, Say
from offshift_contracts.ids import new_id
from tests.audit.traces import places_holding
from tests.bots.stand_in import FailAfterEffect, Hold, Outage, RateLimit
from tests.bots.world import sessions_with
from tests.harness import wait_until
from tests.harness.waiting import PATIENCE
from tests.monitoring.asking import finding

COLOUR = {"name": "colour", "kind": "choice", "text": "Which colour?", "choices": ["red", "blue"]}
TOKEN = {"name": "TOKEN", "kind": "secret", "text": "What is the token?"}


def test_a_conversation_from_the_request_to_a_stop(driver, bot_stack, model):
    thread, thinking, for_ever = driver.new_thread(), Hang(), Hang()
    marker = model.script(
        Run("echo painted > wall.txt"),
        thinking,
        *(Call("ask", {"questions": [TOKEN, COLOUR]}), Say("I have asked."), EndTurn()),
        Say("The wall is painted."),
    )
    driver.deliver(driver.say(thread, f"Paint the wall {marker}"))
    wait_until(lambda: "echo painted" in driver.progress(thread) or "working" in driver.progress(thread).lower())
    thinking.released.set()
    [session] = sessions_with(bot_stack, marker)
    assert bot_stack.show(session)["owner"] == "member"

    assert "blue" in driver.reply_with(thread, "Which colour?")
    driver.deliver(driver.choose(thread, "blue"), times=2)
    assert f"offshift answer {session}" in driver.reply_with(thread, "What is the token?")
    driver.deliver(driver.say(thread, "hunter2-in-chat"))
    assert f"offshift answer {session}" in driver.reply_with(thread, "was not passed on")
    secret = {"pause": 1, "answers": [{"name": "TOKEN", "value": "the-real-token"}]}
    bot_stack.api.post(f"/api/v1/sessions/{session}/answers", json=secret).raise_for_status()

    answer, view = driver.reply_with(thread, "Done."), bot_stack.show(session)
    assert "The wall is painted." in answer and (view["pull_request"] or view["branch"]) in answer
    assert bot_stack.events(session, "input_answered")[0]["data"]["answers"][0]["value"] == "blue"

    driver.deliver(driver.say(thread, "hunter2-too-late"))
    driver.reply_with(thread, "that question has closed")
    driver.deliver(driver.say(thread, f"Now the door {model.script(for_ever)}"))
    assert for_ever.reached.wait(PATIENCE)
    driver.deliver(driver.stop(thread), times=2)
    driver.reply_with(thread, "Stopped.")
    assert [prompt["outcome"] for prompt in bot_stack.show(session)["prompts"]] == ["completed", "cancelled"]
    assert len(driver.settled_replies(thread)) == 6
    assert "hunter2" not in str(bot_stack.events(session))

    # The bot hears each erased event again, and has nothing to say of them.
    assert "erased the content" in bot_stack.cli("audit", "erase", session, check=True).stdout
    driver.deliver(driver.say(thread, "And the roof"))
    driver.reply_with(thread, "content was erased")
    assert len(driver.settled_replies(thread)) == 7
    assert places_holding(bot_stack, marker) == set()


def test_repeats_rate_limits_outages_and_a_crash_give_one_session_and_one_answer(driver, bot_stack):
    """The bot is killed with two answers under way: one has been posted, and one has not."""
    requests, holds = [], [Hold(effect=False), Hold(effect=True)]
    for hold in holds:
        thread, word = driver.new_thread("broken"), new_id()
        driver.stand_in.script(RateLimit(1), Outage(503), hold, when=["libfoo"])
        requests.append((thread, word, signed := driver.say(thread, f"Fix it {word}")))
        driver.deliver(signed, times=2)
        assert hold.reached.wait(PATIENCE)
        [session] = sessions_with(bot_stack, word)
        assert driver.name in finding(bot_stack, session, "answer_undelivered")["text"]
    bot_stack.kill(driver.name)
    for hold in holds:
        hold.released.set()

    for thread, word, signed in requests:
        driver.deliver(signed)
        [answer] = driver.settled_replies(thread)
        assert "Failed" in answer and "no libfoo here" in answer
        [session] = sessions_with(bot_stack, word)
        assert len(bot_stack.show(session)["prompts"]) == 1


def test_a_post_that_took_effect_and_then_failed_is_not_repeated(driver):
    thread = driver.new_thread()
    faults = driver.stand_in.script(FailAfterEffect(), when=["run_session"])
    driver.deliver(driver.say(thread, "Delete everything", "viewer"))
    assert len(driver.settled_replies(thread)) == 1 and not faults


def test_a_wrong_signature_or_a_stale_timestamp_is_refused(driver, bot_stack):
    thread, word = driver.new_thread(), new_id()
    signed = driver.say(thread, f"Forged {word}")
    forgeries = [*driver.forgeries(signed), signed._replace(headers={}), signed._replace(body=signed.body + b" ")]
    assert [driver.post(forged) for forged in forgeries] == [401] * len(forgeries)
    assert (driver.settled_replies(driver.new_thread()), driver.replies(thread), sessions_with(bot_stack, word)) == (
        [],
        [],
        [],
    )


@pytest.mark.parametrize(("sender", "told"), [("viewer", "run_session"), ("stranger", "offshift user link")])
def test_a_sender_without_the_right_starts_nothing_and_is_told_once(driver, bot_stack, sender, told):
    thread, word = driver.new_thread(), new_id()
    driver.deliver(driver.say(thread, f"Do it {word}", sender), times=3)
    assert told in driver.reply_with(thread, told)
    driver.settled_replies(thread)
    assert (len(driver.replies(thread)), sessions_with(bot_stack, word)) == (2, [])


def test_another_bot_is_ignored(driver, bot_stack):
    thread, word = driver.new_thread(), new_id()
    if signed := driver.say_as_bot(thread, f"Do it {word}"):
        driver.deliver(signed)
    assert driver.settled_replies(thread) == []
    assert (len(driver.replies(thread)), sessions_with(bot_stack, word)) == (1, [])
