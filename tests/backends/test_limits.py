"""A sandbox that fills something fails with that reason. Each load is bounded, should a limit not hold."""

import os
import sys
from pathlib import Path

import pytest

from tests.harness import wait_until
from tests.sandboxes.support import GATE, open_gate, reach_gate

LIMITS = {"sandbox_memory_bytes": "96MiB", "sandbox_processes": 64, "sandbox_disk_bytes": "20MiB"}
MEMORY = "head -c 300M /dev/zero | tail -c 300M > /dev/null"
PROCESSES = "sh -c 'for n in $(seq 100); do sleep 100 & done'"
DISK = "head -c 40M /dev/zero > /tmp/large"
LOADS = [
    pytest.param(MEMORY, "96.0MiB of memory (OFFSHIFT_SANDBOX_MEMORY_BYTES)", id="memory"),
    pytest.param(PROCESSES, "64 processes and threads (OFFSHIFT_SANDBOX_PROCESSES)", id="processes"),
    pytest.param(DISK, "20.0MiB of disk (OFFSHIFT_SANDBOX_DISK_BYTES)", id="disk"),
]


@pytest.fixture
def stack(stack_with):
    return stack_with(**LIMITS)


@pytest.mark.parametrize(("load", "words"), LOADS)
def test_a_full_sandbox_fails_with_the_reason_and_its_neighbour_finishes(stack, make_repository, load, words):
    repository = make_repository()
    neighbour = stack.start(repository, f"{GATE}; echo fine > work")
    reach_gate(stack, neighbour)
    ending_at_once = stack.start(repository, f"{load}; exit 1")
    carrying_on = stack.start(repository, f"{load} || true; sleep 100")
    in_setup = stack.start(make_repository({".offshift/setup.sh": f"{load}; exit 1"}), "true")

    for session in (ending_at_once, carrying_on, in_setup):
        view = stack.wait(session)
        assert (view["error_code"], words in view["error"]) == ("sandbox_limit", True), view["error"]
        wait_until(lambda: stack.is_clear_of(session))  # noqa: B023
    open_gate(stack, neighbour)
    assert repository.read(stack.wait(neighbour)["branch"], "work") == "fine\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="hiding the control groups needs root")
def test_without_control_groups_memory_and_processes_are_added_up(make_stack, make_repository):
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /sys/fs/cgroup && exec "$@"', "sh"]
    stack = make_stack(command=[*hiding, Path(sys.executable).with_name("offshift")], **LIMITS)
    repository = make_repository()
    loads = {
        "(head -c 200M /dev/zero; sleep 100) | tail -c 200M": "OFFSHIFT_SANDBOX_MEMORY_BYTES",
        "head -c 200M /dev/zero > /dev/shm/large": "OFFSHIFT_SANDBOX_MEMORY_BYTES",
        PROCESSES: "OFFSHIFT_SANDBOX_PROCESSES",
    }
    for session, setting in [(stack.start(repository, load), setting) for load, setting in loads.items()]:
        assert setting in stack.wait(session)["error"]
    assert stack.wait(stack.start(repository, "touch work"))["outcome"] == "completed"
    assert list(stack.home.glob("sandboxes/cgroups/*")) == []


def test_a_turn_that_filled_its_disk_keeps_what_a_new_sandbox_has_room_for(stack, make_repository):
    repository = make_repository()
    untracked = stack.start(repository, "echo 'so far' > work; head -c 40M /dev/zero > large; sleep 100")
    # Small on the disk, so that it is committed before the limit is broken.
    committed = stack.start(repository, f"truncate -s 40M large; git add large; git commit -m Large; {DISK}; sleep 100")

    view = stack.wait(untracked)
    assert (view["error_code"], view["error"].endswith("lack of room: 'large'")) == ("sandbox_limit", True), view
    stack.send(untracked, "echo more >> work")
    branch = stack.wait(untracked)["branch"]
    assert (repository.files(branch), repository.read(branch, "work")) == (["README.md", "work"], "so far\nmore\n")

    assert "the work was not saved: its commits hold" in stack.wait(committed)["error"]
    stack.send(committed, "test ! -e large")
    assert stack.wait(committed)["outcome"] == "completed"


def test_the_work_of_a_turn_that_ran_out_of_memory_is_kept(stack, make_repository):
    repository = make_repository()
    session = stack.start(repository, f"echo 'so far' > work; {MEMORY} || true; sleep 100")
    assert stack.until(session, lambda view: view["status"] == "failed")["error_code"] == "sandbox_limit"
    stack.send(session, "echo more >> work")
    assert repository.read(stack.wait(session)["branch"], "work") == "so far\nmore\n"
