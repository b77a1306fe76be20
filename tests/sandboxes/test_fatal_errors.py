import pytest

from tests.harness import wait_until
from tests.harness.stories import outcomes
from tests.sandboxes.support import GATE, directories, open_gate, reach_gate

LIFECYCLE = ("error_reported", "prompt_settled", "session_failed")


def test_three_prompts_behind_a_failing_setup_all_fail_with_its_reason(stack, make_repository, receiver):
    repository = make_repository({".offshift/setup.sh": f"{GATE}\necho 'no libfoo here' >&2\nexit 3\n"})
    session = stack.start(repository, "true", callback_url=receiver.url)
    for _ in range(2):
        stack.send(session, "true", callback_url=receiver.url)
    reach_gate(stack, session)
    assert (stack.show(session)["status"], stack.show(session)["reason"]) == ("booting", "boot step: setup")
    open_gate(stack, session)

    calls, view = receiver.wait(3), stack.wait(session)
    assert (view["status"], outcomes(view)) == ("failed", ["failed"] * 3)
    assert sorted(call.json["data"]["prompt"] for call in calls) == sorted(p["prompt"] for p in view["prompts"])
    for told in [*view["prompts"], *(call.json["data"] for call in calls)]:
        assert told["error_code"] == "setup_failed"
        assert "status 3" in told["error"] and "no libfoo here" in told["error"]
    order = [name for event in stack.events(session) if (name := event["type"].split(".")[2]) in LIFECYCLE]
    assert order == ["error_reported", *["prompt_settled"] * 3, "session_failed"]
    wait_until(lambda: not directories(stack, session))
    assert len(receiver.calls) == 3


def test_a_follow_up_to_a_failed_boot_tries_the_repository_as_it_is_now(stack, make_repository):
    repository = make_repository({".offshift/setup.sh": "exit 1\n"})
    session = stack.start(repository, "true")
    stack.wait(session)
    repository.commit({".offshift/setup.sh": "echo mended > ~/note\n"})
    stack.send(session, "cp ~/note note")
    view = stack.wait(session)
    assert (view["status"], outcomes(view)) == ("idle", ["failed", "completed"])
    assert repository.read(view["branch"], "note") == "mended\n"


def test_a_repository_that_will_not_clone(stack, tmp_path):
    view = stack.wait(stack.start(tmp_path / "nothing", "true"))
    assert (view["status"], view["error_code"]) == ("failed", "clone_failed")
    assert "nothing" in view["error"]


def test_a_ref_that_does_not_exist(stack, make_repository):
    view = stack.wait(stack.start(make_repository(), "true", ref="no-such-branch"))
    assert (view["status"], view["error_code"]) == ("failed", "ref_not_found")
    assert "no-such-branch" in view["error"]


@pytest.mark.parametrize(
    ("command", "words"),
    [(["no-such-program"], "no-such-program"), (["sh", "-c", "echo 'bad flag' >&2; exit 2"], "bad flag")],
)
def test_an_agent_that_will_not_start(make_stack, make_repository, command, words):
    stack = make_stack(agents={"broken": command})
    view = stack.wait(stack.start(make_repository(), "work", agent="broken"))
    assert (view["status"], view["error_code"]) == ("failed", "agent_start_failed")
    assert words in view["error"]


def test_a_script_that_fails_fails_only_its_own_prompt_and_its_work_is_kept(stack, make_repository):
    repository = make_repository()
    session = stack.start(repository, "echo half > half; seq 100000 >&2; echo 'the reason' >&2; exit 7")
    view = stack.wait(session)
    assert (view["status"], view["error_code"], view["branch"]) == ("idle", "agent_failed", None)
    assert "status 7" in view["error"] and view["error"].endswith("the reason") and len(view["error"]) < 4100
    stack.send(session, "true")
    assert repository.read(stack.wait(session)["branch"], "half") == "half\n"


def test_an_agents_program_is_looked_for_on_the_path_that_it_is_given(make_stack, make_repository):
    program = "node_modules/.bin/own-agent"
    setup = f"mkdir -p node_modules/.bin; echo -e '#!/bin/sh\\necho found it >&2' > {program}; chmod +x {program}"
    stack = make_stack(agents={"own": ["own-agent"]})
    view = stack.wait(stack.start(make_repository({".offshift/setup.sh": setup}), "work", agent="own"))
    assert "found it" in view["error"]
