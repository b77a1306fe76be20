"""Running programs without the event loop's own subprocesses.

uvloop forks, after which each page that the service writes is a fault. `Popen` shares the memory until its `exec`.
"""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO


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


async def run_program(
    command: Sequence[str | Path],
    *,
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    holding: Sequence[int] = (),
) -> subprocess.CompletedProcess[bytes]:
    """If this is cancelled, the program's whole group gets SIGTERM. `holding` are descriptors for it to inherit."""
    with _in_memory() as given, _in_memory() as output, _in_memory() as errors:
        if isinstance(stdin, bytes):
            given.write(stdin)
            given.seek(0)
            stdin = given
        process = subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            pass_fds=holding,
            start_new_session=True,
            stdin=stdin,
            stdout=stdout or output,
            stderr=errors,
        )
        try:
            await process_ended(process.pid)
        except asyncio.CancelledError:
            # Unlike SIGKILL, this lets git remove its lock files, which may be in a person's repository.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            await process_ended(process.pid)
            raise
        finally:
            process.poll()
        output.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(command, process.wait(), output.read(), errors.read())


def _in_memory() -> IO[bytes]:
    return os.fdopen(os.memfd_create("offshift"), "w+b")
