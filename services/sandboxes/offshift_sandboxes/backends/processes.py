"""Finding sandboxes' processes by a tag at the end of their command line, and ending them."""

import asyncio
import os
import signal
from collections import defaultdict
from contextlib import suppress


def tagged_processes(tag: str) -> dict[str, list[int]]:
    """By sandbox, the processes whose last argument is `TAG:SANDBOX`."""
    found, prefix = defaultdict(list), f"\0{tag}:".encode()
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (five times faster)
        with suppress(OSError), open(f"/proc/{name}/cmdline", "rb") as file:  # noqa: PTH123
            _, is_tagged, sandbox = file.read().rpartition(prefix)
            if is_tagged:
                found[sandbox.rstrip(b"\0").decode(errors="replace")].append(int(name))
    return found


async def process_ended(pid: int, send: signal.Signals | None = None) -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    with suppress(ProcessLookupError):
        pidfd = os.pidfd_open(pid)
        try:
            loop.add_reader(pidfd, ended.set)
            if send:
                signal.pidfd_send_signal(pidfd, send)
            await ended.wait()
        finally:
            loop.remove_reader(pidfd)
            os.close(pidfd)


async def kill_tagged(tag: str, sandbox: str) -> None:
    """When its supervisor has ended, the kernel has ended all else in a sandbox."""
    while pids := tagged_processes(tag)[sandbox]:
        await asyncio.gather(*(process_ended(pid, signal.SIGKILL) for pid in pids))
