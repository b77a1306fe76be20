"""Killing and freezing a stack's processes."""

import asyncio
import os
import signal
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tests.chaos.plan import Loss, RollingRestart


class Saboteur:
    """Faults in different processes overlap; those in one process take turns."""

    def __init__(self, stack, say):
        self._stack, self._say = stack, say
        self._turns = defaultdict(asyncio.Lock)
        self.lost = set()

    async def inflict(self, fault):
        if isinstance(fault, RollingRestart):
            for process in self._stack.processes[1:]:
                await self._restart(process)
        elif isinstance(fault, Loss):
            await self._lose(fault.process)
        else:
            await self._kill_or_freeze(fault)

    async def _restart(self, process):
        async with self._turns[process]:
            if process not in self.lost:
                self._say(f"restart {process}")
                await asyncio.to_thread(self._stack.kill, process, signal.SIGTERM)
                await asyncio.to_thread(self._stack.wait_healthy, process)

    async def _lose(self, process):
        async with self._turns[process]:
            self._say(f"lose {process} for good")
            self.lost.add(process)
            await asyncio.to_thread(self._stack.lose, process)

    async def _kill_or_freeze(self, fault):
        await asyncio.sleep(fault.delay)
        async with self._turns[fault.process]:
            if fault.process in self.lost:
                return None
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
