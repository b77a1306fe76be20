"""The three bots on one stack."""

from offshift_cli.demo.script import Run, Say
from offshift_contracts.ids import new_id
from tests.bots.world import add_project, sessions_with
from tests.harness import wait_until
from tests.sandboxes.support import GATE, open_gate, reach_gate


def start(driver, project, text):
    """In a thread whose project the bot has to ask for."""
    thread = driver.new_thread("elsewhere")
    driver.deliver(driver.say(thread, text))
    driver.reply_with(thread, "Which project")
    driver.deliver(driver.choose(thread, project))
    return thread


def test_one_failing_boot_is_told_once_in_each_place(bots, bot_stack, make_repository):
    repository, word = make_repository({".offshift/setup.sh": f"{GATE}\necho 'no libbar' >&2\nexit 3\n"}), new_id()
    add_project(bot_stack, "gated", repository)
    slack, linear, github = (bots.drivers[name] for name in ("slack", "linear", "github"))
    threads = {slack: start(slack, "gated", word), linear: linear.new_thread(), github: github.new_thread()}
    [session] = wait_until(lambda: sessions_with(bot_stack, word))
    for driver in (linear, github):
        driver.deliver(driver.say(threads[driver], f"continue {session}: and from {driver.name}"))
    bot_stack.until(session, lambda view: len(view["prompts"]) == 3)
    reach_gate(bot_stack, session)
    open_gate(bot_stack, session)

    for driver, thread in threads.items():
        driver.reply_with(thread, "no libbar")
        assert sum("Failed" in text for text in driver.settled_replies(thread)) == 1
    queued = {event["data"]["caller"]: event["data"]["text"] for event in bot_stack.events(session, "prompt_queued")}
    assert queued == {"slack": word, "linear": "and from linear", "github": "and from github"}
    assert len(bot_stack.events(session, "session_failed")) == 1


def test_the_answer_in_slack_links_the_pull_request(bots, bot_stack, model):
    driver, marker = bots.drivers["slack"], model.script(Run("echo slack > from.txt"), Say("Written."))
    answer = driver.reply_with(start(driver, "github-shop", marker), "Done.")
    [session] = sessions_with(bot_stack, marker)
    assert "/pull/" in (url := bot_stack.show(session)["pull_request"]) and url in answer
