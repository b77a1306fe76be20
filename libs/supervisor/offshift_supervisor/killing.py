"""Ending all that an agent started, however it was detached, while the app and its companions run on."""

import os
import signal
from contextlib import suppress


def kill_all_but(sessions: set[int]) -> None:
    """Spare the processes of these sessions, and their descendants. Only process 1 of a sandbox may call this."""
    if not sessions:
        os.kill(-1, signal.SIGKILL)
        return
    # Nothing forks while all is stopped.
    os.kill(-1, signal.SIGSTOP)
    try:
        family: dict[int, tuple[int, int]] = {}
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:
                _, parent, _, session = file.read().rpartition(b")")[2].split()[:4]
                family[int(name)] = int(parent), int(session)
        for pid in family.keys() - {1}:
            ancestor = pid
            while ancestor in family and family[ancestor][1] not in sessions:
                ancestor = family[ancestor][0]
            if ancestor not in family:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
    finally:
        os.kill(-1, signal.SIGCONT)
