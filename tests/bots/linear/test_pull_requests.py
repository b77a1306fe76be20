"""A request from Linear that ends on GitHub. Naming that driver makes the stack run both."""

import pytest

from offshift_cli.demo.script import Run, Say
from tests.bots.world import sessions_with


@pytest.mark.parametrize("driver", ["github"], indirect=True)
def test_the_pull_request_becomes_one_link_of_the_session(driver, bots, bot_stack, model):
    linear = bots.drivers["linear"]
    thread, marker = linear.new_thread("other"), model.script(Run("echo one > cart.txt"), Say("The first is made."))
    linear.deliver(linear.say(thread, f"Mend it {marker}"))
    linear.reply_with(thread, "Which project")
    linear.deliver(linear.choose(thread, "github-shop"))
    linear.reply_with(thread, "The first is made.")
    linear.deliver(linear.say(thread, model.script(Run("echo two > cart.txt"), Say("So is the second."))))
    answer, [session] = linear.reply_with(thread, "So is the second."), sessions_with(bot_stack, marker)
    url = bot_stack.show(session)["pull_request"]
    assert f"Pull request: {url}" in answer
    assert thread.links == [{"label": "Pull Request", "url": url}]
