"""What is particular to Linear, on the real stack."""

import pytest

from offshift_cli.demo.script import Call, EndTurn, Hang, MakePlan, Run, Say
from offshift_contracts.people import ADMIN, AddUser, LinkIdentity
from offshift_contracts.projects import SetMember
from tests.bots.linear.webhooks import ACCOUNTS, DESCRIPTION, created, prompted, signed
from tests.bots.world import add_project, ask, sessions_with
from tests.harness import wait_until
from tests.harness.waiting import PATIENCE


@pytest.fixture
def driver(bots, bot_stack):
    return bots.drivers["linear"]


def test_a_delegated_issue_shows_a_thought_its_actions_its_plan_and_a_long_answer_cut(driver, bot_stack, model):
    thread, working = driver.new_thread(), Hang()
    marker = model.script(
        MakePlan({"Mend the cart": "in_progress"}),
        Run("echo mended > cart.txt"),
        working,
        MakePlan({"Mend the cart": "completed"}),
        Say(f"Ask https://linear.app/example/profiles/member. {'And so on. ' * 3000}"),
    )
    event = created(thread)
    event["agentSession"]["issue"]["title"] = marker
    driver.deliver(signed(event))
    wait_until(lambda: thread.plan and "echo mended" in str(thread.contents("action")))
    assert thread.activities[0]["content"] == {"type": "thought", "body": "Reading the request"}
    assert (thread.state, thread.plan) == ("active", [{"content": "Mend the cart", "status": "inProgress"}])

    driver.stand_in.expire_tokens()
    working.released.set()
    answer, [session] = driver.reply_with(thread, "Done."), sessions_with(bot_stack, marker)
    assert (thread.state, thread.plan) == ("complete", [{"content": "Mend the cart", "status": "completed"}])
    assert len(answer) < 20_100
    assert f"cut; the rest is at `offshift show {session}`" in answer
    assert bot_stack.show(session)["branch"] in answer
    assert DESCRIPTION in bot_stack.events(session, "prompt_queued")[0]["data"]["text"]


def test_a_team_without_a_project_has_the_person_choose_one(driver, bot_stack):
    thread = driver.new_thread("other")
    driver.deliver(driver.say(thread, f"Choose for {thread.id}"))
    driver.reply_with(thread, "Which project")
    assert thread.state == "awaitingInput"
    assert {"shop", "broken"} <= {option["value"] for option in thread.activities[-1]["signalMetadata"]["options"]}
    driver.deliver(driver.choose(thread, "broken"))
    driver.reply_with(thread, "no libfoo here")
    assert (thread.state, len(sessions_with(bot_stack, thread.id))) == ("error", 1)


def test_someone_with_one_project_starts_what_an_automation_delegated(driver, bot_stack):
    ask(
        bot_stack,
        AddUser(person=ADMIN, user="newcomer"),
        SetMember(person=ADMIN, project="broken", user="newcomer", role="developer"),
        LinkIdentity(person=ADMIN, user="newcomer", platform="linear", account=ACCOUNTS["newcomer"]),
    )
    thread = driver.new_thread("other")
    driver.deliver(signed(created(thread, sender=None)))
    driver.reply_with(thread, "no person")
    driver.deliver(signed(prompted(thread, f"Go ahead {thread.id}", "newcomer")))
    driver.reply_with(thread, "no libfoo here")
    [view] = map(bot_stack.show, sessions_with(bot_stack, thread.id))
    assert (view["owner"], view["project"], len(driver.replies(thread))) == ("newcomer", "broken", 2)


def test_a_refusal_leaves_the_session_in_its_true_state(driver, model):
    thread, working = driver.new_thread(), Hang()
    question = {"name": "colour", "kind": "choice", "text": "Which colour?", "choices": ["red", "blue"]}
    marker = model.script(working, Call("ask", {"questions": [question]}), Say("Asked."), EndTurn(), Say("Painted."))
    driver.deliver(driver.say(thread, marker))
    assert working.reached.wait(PATIENCE)
    driver.deliver(driver.say(thread, "Me too", "stranger"))
    driver.reply_with(thread, "offshift user link")
    assert not thread.contents("error")

    working.released.set()
    driver.reply_with(thread, "Which colour?")
    driver.deliver(driver.choose(thread, "green"))
    driver.reply_with(thread, "colour takes one of")
    assert thread.state == "awaitingInput"

    driver.deliver(driver.choose(thread, "red"))
    driver.reply_with(thread, "Painted.")
    driver.deliver(driver.stop(thread))
    driver.reply_with(thread, "nothing is running")
    assert thread.state == "complete"


def test_a_late_secret_is_no_answer_to_a_later_question_and_a_stop_closes_once(driver, bot_stack, model):
    thread, for_ever = driver.new_thread(), Hang()
    token, name = ({"name": kind, "kind": kind, "text": f"Which {kind}?"} for kind in ("secret", "text"))
    marker = model.script(
        *(Call("ask", {"questions": [token]}), Say("Asked."), EndTurn()),
        *(Call("ask", {"questions": [name]}), Say("Asked."), EndTurn()),
        for_ever,
    )
    driver.deliver(driver.say(thread, marker))
    driver.reply_with(thread, "Which secret?")
    [session] = sessions_with(bot_stack, marker)
    secret = {"pause": 1, "answers": [{"name": "secret", "value": "the-real-token"}]}
    bot_stack.api.post(f"/api/v1/sessions/{session}/answers", json=secret).raise_for_status()
    driver.reply_with(thread, "Which text?")
    driver.deliver(driver.say(thread, "hunter2-too-late"))
    driver.reply_with(thread, "that question has closed")
    driver.deliver(driver.say(thread, "a name"))
    assert for_ever.reached.wait(PATIENCE)
    assert "hunter2" not in str(bot_stack.events(session))

    driver.deliver(driver.say(thread, "And then the roof"))
    bot_stack.until(session, lambda view: len(view["prompts"]) == 2)
    driver.deliver(driver.stop(thread))
    wait_until(lambda: thread.state == "complete")
    stops = [each["content"]["type"] for each in thread.activities if each["content"].get("body") == "Stopped."]
    assert stops == ["thought", "response"]


def test_the_script_that_a_shell_project_asks_for_is_a_new_request(driver, bot_stack, make_repository):
    add_project(bot_stack, "by-script", make_repository(), agent="shell")
    thread = driver.new_thread("other")
    driver.deliver(signed(created(thread)))
    for text in ("by-script", f"echo {thread.id}", "by-script"):
        driver.deliver(signed(prompted(thread, text)))
    driver.reply_with(thread, "write the script")
    driver.reply_with(thread, "Done.")
    assert len(sessions_with(bot_stack, f"echo {thread.id}")) == 1
