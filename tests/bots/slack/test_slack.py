"""What is particular to Slack."""

import json

import pytest

from offshift_cli.demo.script import Call, EndTurn, Say
from offshift_contracts.ids import new_id
from tests.bots.slack.driver import Thread, buttons, is_progress, shown, sign
from tests.bots.slack.stand_in import APP_TOKEN, BOT_TOKEN
from tests.bots.stand_in import FailAfterEffect, RateLimit
from tests.bots.world import add_project, sessions_with
from tests.harness import wait_until


@pytest.fixture
def slack(bots, bot_stack):
    return bots.drivers["slack"]


def prompts_of(stack, words):
    [session] = wait_until(lambda: sessions_with(stack, words))
    return [event["data"]["text"] for event in stack.events(session, "prompt_queued")]


def as_app_mention(payload):
    event = {name: value for name, value in payload["event"].items() if name != "channel_type"}
    return payload | {"event": event | {"type": "app_mention"}, "event_id": "EvTwin"}


def test_the_challenge_is_echoed(slack):
    signed = sign({"type": "url_verification", "challenge": "c4a11en9e"})
    assert slack.client.post(slack.url, headers=signed.headers, content=signed.body).text == "c4a11en9e"


def test_a_mention_and_its_twin_start_one_session_with_the_thread_as_context(slack, bot_stack):
    thread, word = slack.new_thread("broken"), new_id()
    for number in range(5):
        slack.deliver(sign(slack.event(thread, f"remark {number}: a &lt; b", "stranger")))
    mention = slack.mention(thread, f"Fix <this> {word}")
    slack.event(thread, "a later remark")
    slack.deliver(sign(as_app_mention(mention)))
    slack.deliver(sign(mention))
    slack.reply_with(thread, "Failed")
    remarks = [f"USTRANGER: remark {number}: a < b" for number in range(5)]
    context = "\n".join(["The Slack thread before this request:", *remarks])
    assert prompts_of(bot_stack, word) == [f"Fix <this> {word}\n\n{context}"]


def test_a_reply_is_a_follow_up_unless_it_is_for_someone_else_or_from_a_bystander(slack, bot_stack):
    thread, word = slack.new_thread("broken"), new_id()
    slack.deliver(slack.say(thread, word))
    for text, sender in [
        ("<@UVIEWER> look", "member"),
        ("me too", "stranger"),
        ("and me", "stranger"),
        ("more", "member"),
    ]:
        slack.deliver(sign(slack.event(thread, text, sender)))
    wait_until(lambda: sum("Failed" in text for text in slack.replies(thread)) == 2)
    assert prompts_of(bot_stack, word) == [word, "more"]
    assert len(slack.replies(thread)) == 3


def test_a_direct_message_is_asked_for_its_project(slack, bot_stack):
    thread, word = Thread("DMEMBER"), new_id()
    slack.deliver(sign(slack.event(thread, word)))
    assert "shop" in slack.reply_with(thread, "Which project")
    slack.deliver(sign(slack.event(thread, "nonsense")))
    slack.reply_with(thread, "no such project")
    slack.deliver(sign(slack.press(thread, "shop", "stranger")))
    slack.reply_with(thread, "offshift user link")
    slack.deliver(slack.choose(thread, "broken"))
    slack.reply_with(thread, "no libfoo here")
    assert "Which project" in slack.reply_with(thread, "Answered: broken")
    assert not any(map(buttons, slack.own(thread)))
    assert prompts_of(bot_stack, word) == [word]


def test_a_thread_that_waits_for_its_project_answers_each_mistake_and_is_not_held_by_an_empty_request(slack):
    thread = slack.new_thread("elsewhere")
    slack.deliver(slack.say(thread, ""))
    slack.reply_with(thread, "the prompt is empty")
    slack.deliver(slack.say(thread, "Mend it"))
    slack.reply_with(thread, "Which project")
    for mistake in ("shoop", "shopp"):
        slack.deliver(sign(slack.event(thread, mistake)))
    assert sum("no such project" in text for text in slack.settled_replies(thread)) == 2


def test_nobody_else_stops_or_answers_for_a_request_that_waits_for_its_project(slack):
    slack.deliver(slack.say(thread := slack.new_thread("elsewhere"), "Mend it"))
    slack.reply_with(thread, "Which project")
    slack.deliver(slack.say(thread, "stop", "viewer"))
    slack.deliver(sign(slack.press(thread, "shop", "viewer")))
    slack.deliver(slack.choose(thread, "broken"))
    slack.reply_with(thread, "no libfoo here")
    assert sum("only the person who asked" in text for text in slack.replies(thread)) == 2


def test_a_request_that_waits_for_its_project_is_told_when_another_takes_its_place(slack):
    slack.deliver(slack.say(thread := slack.new_thread("elsewhere"), "Mend it"))
    slack.reply_with(thread, "Which project")
    slack.deliver(slack.say(thread, "Mend something else", "viewer"))
    assert "named no project" in slack.reply_with(thread, "taken its place")


def test_a_long_answer_is_cut_pings_nobody_and_ends_the_one_progress_message(slack, bot_stack, model):
    thread = slack.new_thread()
    marker = model.script(Say("<!channel> <@UMEMBER> @here\n```\n" + "a && b <= 😀\n" * 1000 + "```"))
    # The first progress message is made, and the bot does not hear of it.
    faults = slack.stand_in.script(FailAfterEffect(), when=["chat.postMessage", "CSHOP", "Stop"])
    slack.deliver(slack.say(thread, marker))
    answer = slack.reply_with(thread, "Done.")
    [session] = sessions_with(bot_stack, marker)
    assert "<!channel> <@UMEMBER> @here" in answer and answer.count("a && b") > 80 and answer.count("```") == 2
    assert answer.endswith(f"the rest is at `offshift show {session}`")
    [progress] = filter(is_progress, slack.own(thread))
    assert (shown(progress), buttons(progress), faults) == ("Done.", [], [])


def test_a_question_too_big_for_its_buttons_is_asked_without_them(slack, model):
    choices = ["short", *(f"{number} {'long ' * 100}" for number in range(30))]
    question = {"name": "way", "kind": "choice", "text": "Which way?", "choices": choices}
    marker = model.script(Call("ask", {"questions": [question]}), Say("Asked."), EndTurn(), Say("Went that way."))
    slack.deliver(slack.say(thread := slack.new_thread(), marker))
    assert "short" in slack.reply_with(thread, "Which way?")
    slack.deliver(slack.say(thread, "short"))
    slack.reply_with(thread, "Went that way.")


def test_socket_mode_acknowledges_what_it_stored_and_connects_again(slack, bot_stack):
    stand_in, thread, word = slack.stand_in, slack.new_thread("broken"), new_id()
    payload = slack.mention(thread, word)
    # One that the bot cannot read does not end the connection.
    for envelope_id, content in [("odd", {}), ("first", payload), ("again", payload)]:
        [socket] = wait_until(lambda: list(stand_in.sockets))
        stand_in.call(socket.send_json({"type": "events_api", "envelope_id": envelope_id, "payload": content}))
        wait_until(lambda: envelope_id in stand_in.acknowledged)  # noqa: B023
        if envelope_id == "first":
            stand_in.script(RateLimit(1), when=["apps.connections.open"])
            stand_in.call(socket.send_json({"type": "disconnect", "reason": "refresh_requested"}))
            wait_until(lambda: socket not in stand_in.sockets)  # noqa: B023
    slack.reply_with(thread, "Failed")
    assert prompts_of(bot_stack, word) == [word]


def test_a_reply_waits_for_a_revoked_token_to_be_restored(slack):
    thread, seen = slack.new_thread(), len(slack.stand_in.seen)
    slack.stand_in.expire_tokens()
    try:
        slack.deliver(slack.say(thread, "Hello", "stranger"))
        wait_until(lambda: len(slack.stand_in.seen) >= seen + 2)
        assert not slack.replies(thread)
    finally:
        slack.stand_in.issue_token(BOT_TOKEN), slack.stand_in.issue_token(APP_TOKEN)
    slack.reply_with(thread, "offshift user link")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "the prompt is empty"),
        ("Stop!", "nothing is running in this thread"),
        ("continue 0123456789abcdef: more", "there is no such session"),
    ],
)
def test_a_request_that_makes_no_sense_is_told_why(slack, text, reason):
    slack.deliver(slack.say(thread := slack.new_thread(), text))
    assert slack.settled_replies(thread) == [f"I cannot do that: {reason}"]


def test_a_reply_that_can_never_be_posted_is_given_up(slack, bot_stack):
    slack.stand_in.archived.add("CARCHIVED")
    slack.deliver(slack.say(slack.new_thread("archived"), "Hello", "stranger"))
    lines = wait_until(lambda: [line for line in bot_stack.logs()["slack"].splitlines() if "is_archived" in line])
    assert json.loads(lines[0])["action"] == "job_given_up"


def test_the_shell_agent_runs_only_what_was_typed_to_the_bot(slack, bot_stack, make_repository):
    add_project(bot_stack, "scripted", make_repository(), agent="shell")
    thread, word = slack.new_thread("elsewhere"), new_id()
    slack.event(thread, "hello\ntouch by-a-stranger", "stranger")
    slack.deliver(slack.say(thread, f"echo {word}"))
    slack.reply_with(thread, "Which project")
    slack.deliver(slack.choose(thread, "scripted"))
    slack.deliver(sign(slack.event(thread, "rm is what I would try")))
    slack.deliver(slack.say(thread, "true"))
    wait_until(lambda: slack.replies(thread).count("Done.") == 2)
    assert prompts_of(bot_stack, word) == [f"echo {word}", "true"]


def test_the_bot_works_without_a_threads_history(slack, bot_stack, monkeypatch):
    monkeypatch.setattr(slack.stand_in, "scopes", ["chat:write"])
    thread, word = slack.new_thread("broken"), new_id()
    slack.event(thread, "unreadable")
    slack.deliver(slack.say(thread, word))
    slack.reply_with(thread, "Failed")
    assert prompts_of(bot_stack, word) == [word]


def test_without_a_threads_history_a_doubtful_post_is_known_by_its_event(slack, monkeypatch):
    monkeypatch.setattr(slack.stand_in, "scopes", ["chat:write"])
    thread = slack.new_thread("unread")
    slack.stand_in.script(FailAfterEffect(), when=["chat.postMessage", "CUNREAD"])
    request = slack.mention(thread, "stop")
    slack.deliver(sign(request))
    wait_until(lambda: any(b"CUNREAD" in seen.body and "replies" in seen.path for seen in slack.stand_in.seen))
    [posted] = slack.own(thread)
    slack.deliver(sign(request | {"event": posted | {"channel": thread.channel}}))
    assert len(slack.settled_replies(thread)) == 1


def test_after_a_question_for_a_secret_has_closed_a_message_has_to_be_sent_again(slack, bot_stack, model):
    question = {"name": "TOKEN", "kind": "secret", "text": "The token?"}
    marker = model.script(Call("ask", {"questions": [question]}), Say("Asked."), EndTurn())
    slack.deliver(slack.say(thread := slack.new_thread(), marker))
    slack.reply_with(thread, "The token?")
    slack.deliver(slack.say(thread, "stop"))
    slack.reply_with(thread, "Stopped.")
    slack.deliver(sign(slack.event(thread, "Here it is: hunter2")), times=2)
    slack.reply_with(thread, "that question has closed")
    slack.deliver(sign(slack.event(thread, later := f"Go on {model.script(Say('Went on.'))}")))
    slack.reply_with(thread, "Went on.")
    assert prompts_of(bot_stack, marker) == [marker, later]


def test_a_body_that_is_too_long_or_not_a_delivery_is_refused(slack):
    signed = sign({"type": "event_callback"})
    assert slack.post(signed) == 400
    assert slack.post(signed._replace(body=json.dumps("x" * 26 * 2**20).encode())) in (413, None)
