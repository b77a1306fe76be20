"""What holds for every kind of sandbox, on the real stack."""

import json
import os
import signal
from pathlib import Path

import pytest

from offshift_cli.demo.script import Run, Say
from offshift_supervisor import layout
from tests.harness import wait_until
from tests.harness.stories import outcomes
from tests.sandboxes.support import (
    GATE,
    directories,
    kill_sandbox,
    open_gate,
    printed,
    processes_with,
    reach_gate,
    sandbox_id,
    stop,
)


@pytest.fixture
def stack(stack_with, model):
    return stack_with(**model.settings)


def test_a_prompt_becomes_a_branch_and_the_next_session_starts_on_its_prebuild(stack, make_repository):
    repository = make_repository({".offshift/setup.sh": "echo 'setting up'; echo héllo > ~/made\n", "old/a": "a\n"})
    script = "cp ~/made .; echo spoiled > ~/made"
    done = stack.cli("run", repository, script, "--agent", "shell", "--sandbox", stack.kind, "--json", check=True)
    first = json.loads(done.stdout)
    assert (printed(stack, first["session"]), repository.read(first["branch"], "made")) == ("setting up\n", "héllo\n")

    repository.commit({"old/b": "b\n"})
    view = stack.completed(second := stack.start(repository, "cat ~/made; git mv old new"))
    assert printed(stack, second) == "héllo\n"
    assert repository.files(view["branch"]) == [".offshift/setup.sh", "new/a", "new/b"]


def test_claude_code_works_and_is_resumed_in_a_later_sandbox(stack, model, make_repository):
    repository = make_repository()
    first = model.script(Run("echo 1 > work"), Say("Done."))
    stack.completed(session := stack.start(repository, f"The password is quince. {first}", agent="claude"))
    kill_sandbox(sandbox_id(stack, session))
    wait_until(lambda: stack.is_clear_of(session))

    stack.send(session, second := model.script(Run("echo 2 >> work"), Say("Done.")))
    assert repository.read(stack.completed(session)["branch"], "work") == "1\n2\n"
    assert any("quince" in entry.text for entry in model.requests_for(second)[-1].conversation)


def test_a_sandbox_has_no_privilege_no_network_and_nothing_of_the_host(stack, make_repository, receiver):
    private = f"{stack.home} {Path.home()}/.cache {__file__} /etc/shadow /run/docker.sock"
    port = receiver.url.split("/")[2].partition(":")[2]
    commands = {
        "ids": "id -u; id -G",
        "status": "grep -E '^(Cap|NoNewPrivs)' /proc/self/status",
        "first": "tr '\\0' ' ' < /proc/1/cmdline",
        "processes": "cat /proc/[0-9]*/comm",
        "variables": "env",
        "writable": f"for p in / /usr /etc {layout.PACKAGES} {layout.OBJECTS} /tmp; do touch $p/new && echo $p; done",
        "seen": f"ls -d /usr {private}",
        "interfaces": "tail -n +3 /proc/net/dev | cut -d: -f1",
        "direct": f"for p in {port} {layout.PROXY_PORT}; do (: > /dev/tcp/127.0.0.1/$p) && echo $p; done",
    }
    repository = make_repository()
    script = "".join(f"( {command}\n) > {name} || true\n" for name, command in commands.items())
    branch = stack.completed(stack.start(repository, script))["branch"]
    said = {name: repository.read(branch, name).strip() for name in commands}

    assert said["ids"] and "0" not in said["ids"].split()
    assert dict(line.split(":\t") for line in said["status"].splitlines()) == {
        **dict.fromkeys(("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"), "0" * 16),
        "NoNewPrivs": "1",
    }
    assert "offshift_supervisor" in said["first"]
    assert not {"postgres", "nats-server"} & set(said["processes"].split())
    assert not any(text in said["variables"] for text in (str(stack.home), "nats://", stack.token))
    assert (said["writable"], said["seen"], said["direct"]) == ("/tmp", "/usr", str(layout.PROXY_PORT))
    # Some kernels put their idle tunnel devices into every namespace.
    assert [name for name in said["interfaces"].split() if not name.endswith("0") or name == "eth0"] == ["lo"]


def test_a_stop_ends_the_whole_tree_saves_the_work_and_the_next_prompt_runs(stack, make_repository):
    repository, name = make_repository(), f"stubborn-{os.urandom(4).hex()}"
    child = f"exec -a {name} sleep 1000"
    tree = f"trap '' TERM INT HUP; setsid env -i /bin/bash -c '({child}) &'; ({child}) &"
    session = stack.start(repository, f"echo 'so far' > work\n{tree}\n{GATE}")
    reach_gate(stack, session)
    wait_until(lambda: len(processes_with(f"{name}\0")) == 2)
    stop(stack, session)

    view = stack.wait(session)
    assert (view["status"], view["outcome"], view["error"], view["branch"]) == ("idle", "cancelled", None, None)
    assert processes_with(f"{name}\0") == []
    assert "+so far" in stack.api.get(f"/api/v1/sessions/{session}/diff").text
    stack.send(session, "echo more >> work")
    assert repository.read(stack.wait(session)["branch"], "work") == "so far\nmore\n"


def test_a_killed_sandbox_fails_its_prompts_and_the_work_of_its_turn_is_kept(stack, make_repository, receiver):
    repository = make_repository()
    session = stack.start(repository, "echo saved > saved", publish=False)
    stack.send(session, f"echo 'so far' > cut-short; touch .git/index.lock; {GATE}", callback_url=receiver.url)
    stack.send(session, "true")
    reach_gate(stack, session)
    kill_sandbox(sandbox_id(stack, session))

    assert receiver.wait()[0].json["data"]["error_code"] == "sandbox_lost"
    view = stack.wait(session)
    assert (view["status"], outcomes(view)) == ("failed", ["completed", "failed", "failed"])
    assert view["error"] == "the sandbox was killed"
    assert "+so far" in stack.cli("diff", session, check=True).stdout
    stack.cli("publish", session, check=True)
    assert repository.files(stack.show(session)["branch"]) == ["README.md", "cut-short", "saved"]
    stack.send(session, "echo more >> cut-short")
    assert stack.wait(session)["outcome"] == "completed"
    assert "+so far\n+more\n" in stack.api.get(f"/api/v1/sessions/{session}/diff").text


def test_restarted_services_adopt_a_turn_and_clear_up_after_a_sandbox_that_died(stack, make_repository):
    repository = make_repository()
    living = stack.start(repository, f"echo ran >> runs; echo before; {GATE}; echo after")
    dying = stack.start(repository, f"echo 'so far' > work; {GATE}")
    for session in (living, dying):
        reach_gate(stack, session)
    doomed = sandbox_id(stack, dying)
    stack.kill("services", signal.SIGSTOP)
    kill_sandbox(doomed)
    stack.kill("services")
    stack.wait_healthy()
    wait_until(lambda: len(stack.events(living, "sandbox_leased")) == 2)
    open_gate(stack, living)

    assert repository.read(stack.completed(living)["branch"], "runs") == "ran\n"
    assert printed(stack, living) == "before\nat the gate\nafter\n"
    assert stack.wait(dying)["error_code"] == "sandbox_lost"
    assert len(stack.events(dying, "turn_started")) == 1
    assert "+so far" in stack.api.get(f"/api/v1/sessions/{dying}/diff").text
    wait_until(lambda: stack.is_clear_of(dying))


def test_down_leaves_nothing_running_keeps_a_running_turns_work_and_leaves_an_idle_session_idle(stack, make_repository):
    # With a setup, the workspace stands on a prebuild.
    repository = make_repository({".offshift/setup.sh": "true", "old": "old\n", "untouched": "text\n"})
    idle, running = stack.start(repository, "touch a"), stack.start(repository, f"mv old new; {GATE}")
    stack.completed(idle)
    reach_gate(stack, running)
    sandboxes = [sandbox_id(stack, session) for session in (idle, running)]
    assert all(map(stack.traces, sandboxes))
    stack.down()
    left = list(map(stack.traces, sandboxes))
    stack.up()
    assert left == [[], []]
    assert stack.wait(running)["error_code"] == "sandbox_lost"
    wait_until(lambda: not directories(stack))
    assert (stack.show(idle)["status"], outcomes(stack.show(idle))) == ("idle", ["completed"])
    stack.cli("publish", running, check=True)
    assert repository.files(stack.show(running)["branch"]) == [".offshift/setup.sh", "new", "untouched"]


def test_a_host_that_is_killed_while_it_saves_a_dead_sandboxs_work_begins_again(stack, make_repository):
    slow_git = '#!/bin/sh\nmkdir ~/held 2>/dev/null && exec sleep 600\nPATH=${PATH#*:} exec git "$@"'
    plant = f"mkdir -p ~/.local/bin; echo '{slow_git}' > ~/.local/bin/git; chmod +x ~/.local/bin/git"
    session = stack.start(make_repository(), f"echo 'so far' > work; {plant}; {GATE}")
    reach_gate(stack, session)
    [directory] = directories(stack, session)
    kill_sandbox(sandbox_id(stack, session))
    wait_until((directory / "layer/home/held").exists)
    stack.kill("services")
    stack.wait_healthy()

    assert stack.wait(session)["error"] == "the sandbox was killed"
    assert "+so far" in stack.api.get(f"/api/v1/sessions/{session}/diff").text
    wait_until(lambda: stack.is_clear_of(session))
