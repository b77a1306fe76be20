"""Killing and freezing a stack's processes."""

import asyncio
import os
import signal
from collections import defaultdict
from contextlib import suppress
from pathlib import Path


class Saboteur:
    """Faults in different processes overlap; those in one process take turns."""

    def __init__(self, stack, say):
        self._stack, self._say = stack, say
        self._turns = defaultdict(asyncio.Lock)

    async def inflict(self, fault):
        await asyncio.sleep(fault.delay)
        async with self._turns[fault.process]:
            pid = await asyncio.to_thread(self._stack.pid, fault.process)
            self._say(str(fault))
            if fault.frozen_seconds is None:
                return await asyncio.to_thread(self._stack.kill, fault.process)
            frozen = [pid]
            try:
                _send(frozen, signal.SIGSTOP)
                if fault.process == "postgres":
                    # Its children do the work, and would carry on without it.
                    frozen += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
                    _send(frozen, signal.SIGSTOP)
                await asyncio.sleep(fault.frozen_seconds)
            finally:
                _send(frozen, signal.SIGCONT)


def _send(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
