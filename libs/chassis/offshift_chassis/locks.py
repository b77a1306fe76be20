"""Locks on files, which processes of one machine share."""

import asyncio
import fcntl
from contextlib import suppress
from typing import IO

from offshift_chassis.tasks import backoff


async def take_lock(file: IO[str], kind: int) -> None:
    """Wait for `flock`. The lock ends with the file, or with the last process that has it."""
    for delay in backoff(0.005, 0.1):
        with suppress(BlockingIOError):
            fcntl.flock(file, kind | fcntl.LOCK_NB)
            return
        await asyncio.sleep(delay)
