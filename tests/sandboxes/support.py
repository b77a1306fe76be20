"""Looking at a stack's sandboxes from their host."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from tests.harness import wait_until

# A script that reaches this line says so, and stays there until `open_gate`.
GATE = "echo 'at the gate'; until rm /tmp/gate 2>/dev/null; do sleep 0.02; done"


def directories(stack, session=""):
    return sorted((stack.home / "sandboxes/live").glob(f"{session}*"))


def printed(stack, session, stream="stdout"):
    return "".join(
        event["data"]["text"] for event in stack.events(session, "output") if event["data"]["stream"] == stream
    )


def reach_gate(stack, session, times=1):
    wait_until(lambda: printed(stack, session).count("at the gate") >= times)


def open_gate(stack, session):
    [directory] = directories(stack, session)
    # Without the sticky bit on that directory, the sandbox's user may remove this.
    (directory / "tmp/gate").touch()


def processes_with(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if text.encode() in path.read_bytes():
                found.append(int(path.parent.name))
    return found


def sandbox_id(stack, session):
    return stack.events(session, "sandbox_requested")[-1]["data"]["sandbox"]


def sandbox_processes(sandbox):
    return processes_with(f":{sandbox}\0")


def kill_sandbox(sandbox):
    pids = sandbox_processes(sandbox)
    assert pids
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def stop(stack, session):
    stack.api.post(f"/api/v1/sessions/{session}/stop").raise_for_status()


def ask_proxy(host):
    """A script that prints the status with which the broker answers a tunnel to this host."""
    return (
        "exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}\n"
        f"printf 'CONNECT {host} HTTP/1.1\\r\\n\\r\\n' >&3; read -r _ status _ <&3; echo $status\n"
    )
