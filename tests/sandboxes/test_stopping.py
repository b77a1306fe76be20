import os
import signal

from offshift_cli.demo.script import Call, EndTurn, Run, Say
from tests.harness import wait_until
from tests.harness.stories import outcomes
from tests.sandboxes.support import (
    GATE,
    directories,
    open_gate,
    printed,
    processes_with,
    reach_gate,
    stop,
)


def test_a_stop_during_setup_ends_the_sandbox_and_no_agent_starts(stack, make_repository):
    session = stack.start(make_repository({".offshift/setup.sh": GATE}), "echo 'the agent ran'")
    reach_gate(stack, session)
    stop(stack, session)
    assert stack.wait(session)["outcome"] == "cancelled"
    wait_until(lambda: not directories(stack, session))
    assert stack.events(session, "turn_started") == []


def test_a_withdrawn_prompt_never_runs_and_the_others_run_in_order(stack, make_repository):
    repository = make_repository()
    session = stack.start(repository, f"{GATE}; echo 1 >> order")
    _, withdrawn, _ = (stack.send(session, f"echo {number} >> order") for number in (2, 3, 4))
    reach_gate(stack, session)
    stack.api.post(f"/api/v1/sessions/{session}/prompts/{withdrawn}/stop").raise_for_status()
    open_gate(stack, session)
    view = stack.wait(session)
    assert outcomes(view) == ["completed", "completed", "cancelled", "completed"]
    assert (repository.read(view["branch"], "order"), len(repository.log(view["branch"]))) == ("1\n2\n4\n", 4)


def test_a_stop_before_the_agents_process_exists_and_one_that_crosses_the_result(make_stack, make_repository):
    stack = make_stack(separate=True)
    session = stack.start(make_repository(), "true")
    stack.wait(session)

    host = stack.kill("sandboxes", signal.SIGSTOP)
    stack.send(session, "echo 'the agent ran'")
    stop(stack, session)
    os.kill(host, signal.SIGCONT)
    assert stack.wait(session)["outcome"] == "cancelled"
    assert len(stack.events(session, "turn_started")) == 2
    assert "the agent ran" not in printed(stack, session)

    stack.send(session, f"{GATE}; touch finished")
    reach_gate(stack, session)
    stack.kill("sandboxes", signal.SIGSTOP)
    open_gate(stack, session)
    wait_until(lambda: (directories(stack, session)[0] / "layer/workspace/finished").exists())
    stop(stack, session)
    os.kill(host, signal.SIGCONT)
    view = stack.wait(session)
    assert (view["outcome"], view["branch"], view["changes"]["files"]) == ("cancelled", None, 1)


def test_a_stop_while_waiting_for_a_person_ends_what_the_agent_started(stack, make_repository, model):
    name = f"left-{os.urandom(4).hex()}"
    asking = Call("ask", {"questions": [{"name": "colour", "kind": "text", "text": "Which?"}]})
    detached = Run(f"(setsid bash -c 'exec -a {name} sleep 1000' >/dev/null 2>&1 &)")
    session = stack.start(make_repository(), model.script(detached, asking, Say("Asked."), EndTurn()), agent="claude")
    stack.until(session, lambda view: view["status"] == "waiting")
    wait_until(lambda: processes_with(f"{name}\0"))
    stop(stack, session)
    wait_until(lambda: not processes_with(f"{name}\0"))

    stack.send(session, model.script(Say("Next.")))
    assert outcomes(stack.wait(session)) == ["cancelled", "completed"]
    assert len(stack.events(session, "sandbox_ready")) == 1
