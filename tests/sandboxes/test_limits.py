from offshift_cli.demo.script import Run, Say
from tests.harness import wait_until
from tests.harness.stories import outcomes
from tests.sandboxes.support import GATE, directories, open_gate, reach_gate


def test_past_capacity_prompts_wait_and_say_so_and_an_idle_sandbox_makes_room(make_stack, make_repository):
    stack, repository = make_stack(max_sandboxes=1), make_repository()
    first = stack.start(repository, f"{GATE}; echo 1 > work")
    reach_gate(stack, first)
    second = stack.start(repository, "true")
    view = stack.show(second)
    assert (view["status"], view["reason"]) == ("queued", "waiting for a sandbox host with free capacity")
    open_gate(stack, first)
    assert stack.wait(second)["outcome"] == "completed"
    [ended], [leased] = stack.events(first, "turn_ended"), stack.events(second, "sandbox_leased")
    assert ended["time"] < leased["time"]

    stack.send(first, "echo 2 >> work")
    assert repository.read(stack.wait(first)["branch"], "work") == "1\n2\n"
    assert len(stack.events(first, "sandbox_ready")) == 2


def test_a_slow_boot_and_a_silent_command_outlast_many_leases(make_stack, make_repository):
    stack = make_stack(lease_seconds=0.1, host_lost_seconds=1)
    session = stack.start(make_repository({".offshift/setup.sh": "sleep 2"}), "sleep 2")
    assert stack.wait(session)["outcome"] == "completed"


def test_time_limits_say_so_when_they_strike(make_stack, make_repository):
    stack = make_stack(boot_seconds=4, turn_seconds=2)
    slow_boot = stack.start(make_repository({".offshift/setup.sh": "sleep 1000"}), "true")
    slow_turn = stack.start(make_repository(), "touch saved; sleep 1000")
    view = stack.wait(slow_turn)
    assert (view["status"], view["error_code"], view["changes"]["files"]) == ("idle", "turn_timeout", 1)
    assert "OFFSHIFT_TURN_SECONDS" in view["error"]
    view = stack.wait(slow_boot)
    assert (view["status"], view["error_code"]) == ("failed", "boot_timeout")
    assert "OFFSHIFT_BOOT_SECONDS" in view["error"] and "setup" in view["error"]
    wait_until(lambda: not directories(stack, slow_boot))


def test_model_limits_say_so_when_they_strike(make_stack, make_repository, model):
    for setting, limit, requests in (("prompt_model_requests", 2, 2), ("prompt_model_tokens", 1, 1)):
        stack = make_stack(**model.settings, **{setting: limit})
        marker = model.script(*[Run("echo step >> steps")] * 5, Say("Done."))
        view = stack.wait(stack.start(make_repository(), marker, agent="claude"))
        assert (view["error_code"], view["changes"]["insertions"]) == ("model_limit", requests)
        assert f"OFFSHIFT_{setting.upper()}" in view["error"]
        assert len(model.requests_for(marker)) == view["usage"]["requests"] == requests


def test_disabled_execution_refuses_new_work_across_a_restart_and_says_why(make_stack, make_repository, receiver):
    stack, repository = make_stack(), make_repository()
    session = stack.start(repository, GATE)
    stack.send(session, "true", callback_url=receiver.url)
    reach_gate(stack, session)
    stack.api.put("/api/v1/execution", json={"disabled": True, "reason": "moving house"}).raise_for_status()
    stack.kill("services")
    stack.wait_healthy()

    refused = stack.cli("run", repository, "true", "--agent", "shell")
    assert (refused.returncode, "moving house" in refused.stderr) == (1, True)
    open_gate(stack, session)
    assert outcomes(stack.wait(session)) == ["completed", "failed"]
    assert "moving house" in receiver.wait()[0].json["data"]["error"]

    stack.api.put("/api/v1/execution", json={"disabled": False}).raise_for_status()
    stack.send(session, "true")
    assert stack.wait(session)["outcome"] == "completed"
