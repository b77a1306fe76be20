"""Processes that are not our children. An id alone may by now name another, so each is known by its start too."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def birth_of(pid: int) -> str | None:
    """The boot and the clock tick at which this process began, or None if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if fields[0] in b"ZX" else f"{boot}/{int(fields[19])}"


def is_alive(pid: int, birth: str | None) -> bool:
    return birth is not None and birth_of(pid) == birth


def send(pid: int, birth: str | None, number: int) -> None:
    if is_alive(pid, birth):
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def end(pid: int, birth: str | None, number: int, patience: float) -> None:
    """Send the signal, and kill the process if it is still there after `patience` seconds."""
    import signal

    for step in (number, signal.SIGKILL):
        send(pid, birth, step)
        send(pid, birth, signal.SIGCONT)
        if wait_for(lambda: not is_alive(pid, birth), patience):
            return
