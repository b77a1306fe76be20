import json
import os
import shutil
import signal
import socket
import stat

import pytest

from offshift_cli.stack import SERVICES
from offshift_cli.stack.installing import SCRIPT
from tests.harness import wait_until
from tests.stack.processes import pid_of, processes_of


def status(stack):
    return json.loads(stack.cli("status", "--json").stdout)


def health(stack):
    return {process["name"]: process["healthy"] for process in status(stack)["processes"]}


def completes(stack, repository):
    view = stack.wait(stack.start(repository, "echo done > done.txt"))
    assert view["outcome"] == "completed", view
    assert repository.read(view["branch"], "done.txt") == "done\n"
    return view


def test_a_deep_state_directory_with_odd_names_works_and_keeps_its_state(make_stack, make_repository, tmp_path):
    tmp_path.chmod(0o700)
    home = tmp_path / ("long " * 30) / 'it\'s, "ünï": 100% $HOME'
    home.mkdir(mode=0o755, parents=True)
    stack = make_stack(home=home)
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert health(stack) == {"postgres": True, "nats": True, "services": True}
    assert stack.cli("token").stdout == f"{stack.token}\n"
    url, token, view = stack.url, stack.token, completes(stack, make_repository())

    stack.down()
    assert processes_of(home) == {}
    assert status(stack) == {"url": None, "processes": []}
    assert stack.cli("status").returncode == 1

    stack.up()
    assert (stack.url, stack.token) == (url, token)
    assert stack.show(view["session"])["prompts"] == view["prompts"]


def test_whatever_dies_is_restarted(make_stack, make_repository):
    stack = make_stack(separate=True)
    names = ["postgres", "nats", *SERVICES]
    assert health(stack) == dict.fromkeys(names, True)
    killed = {stack.kill(name) for name in names}
    stack.wait_healthy()
    assert not killed & {process["pid"] for process in status(stack)["processes"]}
    completes(stack, make_repository())


def test_down_ends_a_running_agent_and_frozen_processes(make_stack, make_repository):
    stack = make_stack()
    marker = f"sleep 1000.{os.getpid()}"
    stack.start(make_repository(), marker)
    wait_until(lambda: pid_of(marker))
    for name in ("nats", "postgres", "services"):
        stack.kill(name, signal.SIGSTOP)
    os.kill(stack.record["pid"], signal.SIGSTOP)
    stack.down()
    assert processes_of(stack.home) == {}
    assert not pid_of(marker)


def test_racing_ups_share_one_stack(make_stack):
    stack = make_stack(up=False)
    racers = [stack.popen("up", "--detach") for _ in range(4)]
    ends = [(*racer.communicate(), racer.returncode) for racer in racers]
    assert {(output.partition("\n")[0], *rest) for output, *rest in ends} == {(f"offshift is up at {stack.url}", "", 0)}
    wait_until(lambda: sum("stack.launcher" in command for command in processes_of(stack.home).values()) == 1)
    assert all(health(stack).values())
    refused = stack.cli("up", "--detach", "--port", 1)
    assert refused.returncode == 1
    assert f"already up at {stack.url}" in refused.stderr


def test_after_the_launcher_is_killed_up_carries_on_and_down_cleans_up(make_stack, make_repository):
    stack = make_stack()
    repository = make_repository()
    marker = f"sleep 2000.{os.getpid()}"
    session = stack.start(repository, f"{marker}; echo survived >> turns.txt")
    sleeper = wait_until(lambda: pid_of(marker))
    frozen = stack.kill("nats", signal.SIGSTOP)
    os.kill(stack.record["pid"], signal.SIGKILL)
    wait_until(lambda: status(stack)["url"] is None)

    stack.up()
    assert frozen not in processes_of(stack.home)
    assert pid_of(marker) == sleeper
    os.kill(sleeper, signal.SIGTERM)
    assert repository.read(stack.wait(session)["branch"], "turns.txt") == "survived\n"

    stack.send(session, marker)
    wait_until(lambda: pid_of(marker))
    os.kill(stack.record["pid"], signal.SIGKILL)
    stack.down()
    assert not pid_of(marker)
    assert processes_of(stack.home) == {}


def test_in_the_foreground_an_interrupt_stops_everything(make_stack):
    stack = make_stack(up=False)
    with stack.popen("up") as launcher:
        assert launcher.stdout.readline() == f"offshift is up at {stack.url}\n"
        launcher.send_signal(signal.SIGINT)
        assert launcher.wait() == 0
    assert processes_of(stack.home) == {}


def test_a_taken_port_is_refused_if_it_was_asked_for_and_else_avoided(make_stack):
    stack = make_stack(up=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = stack.cli("up", "--detach", "--port", port)
        assert refused.returncode == 1
        assert f"port {port}: Address already in use" in refused.stderr
        (stack.home / "run/port").write_text(str(port))
        assert not stack.up().url.endswith(f":{port}")


@pytest.mark.parametrize(
    ("settings", "file", "told"),
    [
        ({"port": "eighty"}, "", "OFFSHIFT_PORT: 'eighty' is not a port"),
        ({"idle_seconds": "soon"}, "", "OFFSHIFT_IDLE_SECONDS: Input should be a valid number"),
        ({"agents": "{mine"}, "", "OFFSHIFT_AGENTS: "),
        ({}, '\ufeff\r\nIDLE_SECONDS = "soon"\r\n', "OFFSHIFT_IDLE_SECONDS: Input should be a valid number"),
        ({}, "port 80", "offshift.toml: Expected '='"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_left_running(make_stack, settings, file, told):
    stack = make_stack(up=False, **settings)
    (stack.home / "offshift.toml").write_text(file)
    refused = stack.cli("up", "--detach")
    assert refused.returncode == 2
    assert told in refused.stderr
    assert len(refused.stderr.splitlines()) == 1
    assert processes_of(stack.home) == {}


def test_up_and_doctor_name_a_missing_program_and_the_remedy(make_stack, tmp_path):
    stack = make_stack(up=False)
    (tmp_path / "git").symlink_to(shutil.which("git"))
    told = "bwrap is not installed; `offshift install` installs it, and all else that is missing"
    refused, checked = (stack.cli(*words, env={"PATH": str(tmp_path)}) for words in (["up", "--detach"], ["doctor"]))
    assert (refused.returncode, refused.stderr) == (1, f"offshift: {told}\n")
    assert checked.returncode == 1
    assert f"FAULT  sandbox   {told}" in checked.stdout
    assert stack.cli("doctor").stdout.count("ok     sandbox") == 1


def test_a_user_who_may_not_use_sudo_gets_one_line_for_root(make_stack, tmp_path):
    for name in ("ls", "realpath", "git"):
        (tmp_path / name).symlink_to(shutil.which(name))
    for name, script in {"id": "echo 1000", "sudo": "exit 1", "apt-get": "exit 100"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    refused = make_stack(up=False).cli("install", "opencode", env={"PATH": str(tmp_path)})
    assert refused.returncode == 1
    wanted = f"sh '{SCRIPT.resolve()}' bubblewrap openssh-client npm"
    assert refused.stderr == f"Have root run this, then try again: {wanted}\n"


@pytest.mark.parametrize(
    "words", [[], ["launch"], ["up", "--port", "70000"], ["serve", "coffee"], ["serve", "sessions"]]
)
def test_wrong_use_ends_with_status_2(make_stack, words):
    refused = make_stack(up=False).cli(*words)
    assert refused.returncode == 2
    assert refused.stderr
    assert "Traceback" not in refused.stderr
