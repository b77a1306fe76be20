import os
import shutil
import signal
import subprocess
import sys
import time

import psycopg
import pytest

from tests.audit.chains import first_broken
from tests.harness import wait_until
from tests.sandboxes.support import (
    GATE,
    directories,
    open_gate,
    printed,
    reach_gate,
    sandbox_id,
    sandbox_processes,
)

NUMBERED = f"echo ran >> runs; seq 1 50000; {GATE}; seq 50001 100000; touch /tmp/finished"
WHOLE = "".join(f"{number}\n" for number in range(1, 100_001)).replace("\n50001\n", "\nat the gate\n50001\n")


def sql(stack, statement):
    with psycopg.connect(stack.database_url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def missed_probes(stack):
    return sql(stack, "SELECT max(missed_probes) FROM sessions.sessions")[0][0]


def test_a_turn_whose_host_was_away_past_its_lease_is_reclaimed_and_completes(make_stack, make_repository):
    stack, repository = make_stack(separate=True, lease_seconds=0.5), make_repository()
    session = stack.start(repository, NUMBERED)
    reach_gate(stack, session)
    stack.kill("sandboxes", signal.SIGSTOP)
    open_gate(stack, session)
    wait_until(lambda: missed_probes(stack) >= 2)
    assert stack.show(session)["status"] == "working"
    stack.kill("sandboxes")

    view = stack.wait(session)
    assert (view["outcome"], repository.read(view["branch"], "runs")) == ("completed", "ran\n")
    assert printed(stack, session) == WHOLE
    assert [event["data"]["fence"] for event in stack.events(session, "sandbox_leased")] == [1, 2]


@pytest.mark.parametrize("name", ["services", "nats", "postgres"])
def test_killing_a_server_interrupts_neither_a_boot_nor_a_turn(make_stack, make_repository, receiver, name):
    stack, repository = make_stack(), make_repository({".offshift/setup.sh": f"echo ran >> ~/setups; {GATE}"})
    booting = stack.start(repository, "cp ~/setups runs", callback_url=receiver.url)
    reach_gate(stack, booting)
    working = stack.start(other := make_repository(), NUMBERED, callback_url=receiver.url)
    reach_gate(stack, working)
    stack.kill(name)
    open_gate(stack, booting)
    open_gate(stack, working)

    for session, remote in ((booting, repository), (working, other)):
        assert remote.read(stack.wait(session)["branch"], "runs") == "ran\n"
    assert printed(stack, working) == WHOLE
    wait_until(lambda: len({call.headers["webhook-id"] for call in receiver.calls}) == 2)


def test_a_turn_that_ended_in_time_while_its_host_was_away_is_not_timed_out(make_stack, make_repository):
    stack = make_stack(separate=True, turn_seconds=5)
    session = stack.start(make_repository(), GATE)
    reach_gate(stack, session)
    past_the_limit = time.time() + 5
    stack.kill("sandboxes", signal.SIGSTOP)
    open_gate(stack, session)
    wait_until(lambda: time.time() > past_the_limit)
    stack.kill("sandboxes")
    assert stack.wait(session)["outcome"] == "completed"


def test_a_probe_finds_a_run_that_its_host_has_no_trace_of_and_the_stray_is_ended(make_stack, make_repository):
    stack = make_stack(separate=True, lease_seconds=0.5)
    session = stack.start(make_repository(), GATE)
    reach_gate(stack, session)
    stack.kill("sandboxes", signal.SIGSTOP)
    [directory] = directories(stack)
    shutil.rmtree(directory)
    never_recorded = directory.with_name("0123456789abcdef-0123456789abcdef")
    (never_recorded / "workspace").mkdir(parents=True)
    stack.kill("sandboxes")

    view = stack.wait(session)
    assert (view["error_code"], view["error"]) == ("sandbox_lost", "the sandbox is gone from its host")
    wait_until(lambda: not directories(stack) and not sandbox_processes(sandbox_id(stack, session)))


def test_a_silent_host_is_fenced_off_and_the_session_goes_on_at_another(make_stack, make_repository, tmp_path):
    stack, repository = make_stack(separate=True, lease_seconds=0.5, host_lost_seconds=2), make_repository()
    session = stack.start(repository, "echo first > work", publish=False)
    stack.send(session, f"echo doubtful >> work; {GATE}")
    stack.send(session, "echo third >> work")
    reach_gate(stack, session)
    lost = sandbox_id(stack, session)
    silent = stack.kill("sandboxes", signal.SIGSTOP)
    only_the_bus = {"OFFSHIFT_HOME": str(tmp_path / "second-host"), "OFFSHIFT_NATS_URL": stack.nats_url}
    with stack.popen("serve", "sandboxes", env=only_the_bus, stderr=subprocess.DEVNULL) as second_host:
        try:
            view = stack.wait(session)
        finally:
            os.kill(silent, signal.SIGCONT)
            second_host.terminate()
            second_host.wait()
            subprocess.run([sys.executable, "-m", "offshift_sandboxes.shutdown"], env=only_the_bus, check=True)
    assert [prompt["error_code"] for prompt in view["prompts"]] == [None, "host_lost", None]
    assert "+first\n+third\n" in stack.api.get(f"/api/v1/sessions/{session}/diff").text
    assert len({event["data"]["host"] for event in stack.events(session, "sandbox_leased")}) == 2
    wait_until(lambda: not sandbox_processes(lost))


def test_after_down_and_up_with_every_view_dropped_the_answers_are_the_same(make_stack, make_repository):
    stack, repository = make_stack(idle_seconds=0.1), make_repository()
    sessions = [
        stack.start(repository, "for n in $(seq 700); do echo $n; sleep 0.001; done; touch a"),
        stack.start(repository, "exit 1"),
        stack.start(repository, "true", ref="missing"),
    ]
    for session in sessions:
        stack.wait(session)
    wait_until(lambda: not directories(stack))

    def answers():
        paths = ["", *(f"/{session}{part}" for session in sessions for part in ("", "/log"))]
        return [stack.api.get(f"/api/v1/sessions{path}").raise_for_status().text for path in paths]

    before = answers()
    stack.cli("rebuild", check=True)
    assert answers() == before
    sql(stack, "DROP TABLE sessions.sessions, sessions.snapshots")
    stack.down()
    shutil.rmtree(next(stack.home.glob("**/jetstream")))
    stack.up()
    assert answers() == before
    assert first_broken(before[2].encode().splitlines()) is None

    stack.send(sessions[0], "cp a b")
    assert {"a", "b"} < set(repository.files(stack.wait(sessions[0])["branch"]))
    assert len(stack.events(sessions[1], "turn_started")) == 1
