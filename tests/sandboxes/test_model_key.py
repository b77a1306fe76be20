"""A sandbox uses the model key that is stored now, not the one that it started with."""

from offshift_cli.demo.script import Say
from tests.sandboxes.support import GATE, open_gate, reach_gate


def test_a_follow_up_uses_the_key_that_replaced_a_refused_one(make_stack, make_repository, model):
    stack = make_stack(**model.settings)
    stack.cli("key", "set", "anthropic", input="a-mistyped-key", check=True)
    session = stack.start(make_repository(), model.script(Say("Never.")), agent="claude")
    assert "offshift key set anthropic" in stack.wait(session)["error"]

    stack.cli("key", "set", "anthropic", input=model.key, check=True)
    stack.send(session, model.script(Say("At last.")))
    view = stack.wait(session)
    assert (view["outcome"], view["error"]) == ("completed", None)
    assert len(stack.events(session, "sandbox_ready")) == 1


def test_prompts_whose_key_was_removed_while_they_waited_fail_and_say_so(make_stack, make_repository):
    stack = make_stack(max_sandboxes=1)
    stack.cli("key", "set", "anthropic", input="made-up-key", check=True)
    booting = stack.start(make_repository({".offshift/setup.sh": GATE}), "Mend it", agent="claude")
    reach_gate(stack, booting)
    queued = stack.start(make_repository(), "Mend it", agent="claude")
    stack.cli("key", "remove", "anthropic", check=True)
    stack.kill("services")
    open_gate(stack, booting)

    for session in (booting, queued):
        view = stack.wait(session)
        assert view["error_code"] == "missing_key" and "offshift key set anthropic" in view["error"]
    assert stack.events(queued, "checked_out") == []
