"""Finding sandboxes' processes by a tag at the end of their command line, and ending them."""

import asyncio
import os
import signal
from collections import defaultdict
from contextlib import suppress

from offshift_chassis.spawning import process_ended


def tagged_processes(tag: str) -> dict[str, list[int]]:
    """By sandbox, the processes whose last argument is `TAG:SANDBOX`."""
    found, prefix = defaultdict(list), f"\0{tag}:".encode()
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (five times faster)
        with suppress(OSError), open(f"/proc/{name}/cmdline", "rb") as file:  # noqa: PTH123
            _, is_tagged, sandbox = file.read().rpartition(prefix)
            if is_tagged:
                found[sandbox.rstrip(b"\0").decode(errors="replace")].append(int(name))
    return found


async def kill_tagged(tag: str, sandbox: str) -> None:
    """When its supervisor has ended, the kernel has ended all else in a sandbox."""
    while pids := tagged_processes(tag)[sandbox]:
        await asyncio.gather(*(process_ended(pid, signal.SIGKILL) for pid in pids))
