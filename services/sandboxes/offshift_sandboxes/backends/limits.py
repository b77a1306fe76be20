"""Noticing that a sandbox has filled its memory, its process table or its disk, and saying which."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Protocol

from offshift_contracts.limits import keep_end
from offshift_contracts.values import Cause, Failure
from offshift_sandboxes.backends.disk import DiskWatch
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.directory import SandboxDirectory

CHECK_SECONDS = 0.5
NO_THREAD = "can't start new thread"


class Meter(Protocol):
    def out_of_memory(self) -> bool: ...

    def out_of_processes(self) -> bool: ...


class LimitWatch:
    def __init__(
        self,
        directory: SandboxDirectory,
        settings: BackendSettings,
        find_meter: Callable[[], Meter | None],
        *,
        is_new: bool,
    ) -> None:
        """`find_meter` is asked until it has one."""
        self._settings, self._find_meter = settings, find_meter
        self._disk = DiskWatch(directory, settings, is_new=is_new)
        self._checking = asyncio.Lock()
        self._broken: Failure | None = None
        self.meter: Meter | None = None
        self.is_out_of_disk = False

    async def broken(self, *, now: bool = True) -> Failure | None:
        async with self._checking:
            self.meter = meter = self.meter or self._find_meter()
            if self._broken:
                pass
            elif meter and meter.out_of_memory():
                self._broken = self.memory_failure()
            elif meter and meter.out_of_processes():
                self._broken = self._process_failure()
            elif complaint := await self._disk.complaint(now=now):
                self._broken = Failure(code=Cause.SANDBOX_LIMIT, message=complaint)
                self.is_out_of_disk = True
            return self._broken

    async def until(self, death: Coroutine[Any, Any, Failure]) -> Failure:
        """The first limit that is broken, or else what `death` returns."""
        dying = asyncio.create_task(death)
        try:
            while not (broken := await self.broken(now=False)) and not dying.done():
                await asyncio.wait([dying], timeout=CHECK_SECONDS)
            return broken or dying.result()
        finally:
            dying.cancel()
            # A wait that is still registered would be in the way of the next.
            await asyncio.wait([dying])

    def failure_from(self, last_words: str) -> Failure:
        """Why a sandbox died, by what its supervisor printed."""
        if NO_THREAD in last_words:
            return self._process_failure()
        said = keep_end(last_words, 1000)
        return Failure(
            code=Cause.SANDBOX_LOST, message=f"the sandbox died: {said}" if said else "the sandbox was killed"
        )

    def memory_failure(self) -> Failure:
        limit = f"{self._settings.sandbox_memory_bytes.human_readable()} of memory (OFFSHIFT_SANDBOX_MEMORY_BYTES)"
        return Failure(code=Cause.SANDBOX_LIMIT, message=f"the sandbox needed more than its {limit}")

    def _process_failure(self) -> Failure:
        limit = f"{self._settings.sandbox_processes} processes and threads (OFFSHIFT_SANDBOX_PROCESSES)"
        return Failure(code=Cause.SANDBOX_LIMIT, message=f"the sandbox needed more than its {limit}")


class LimitWatches(dict[str, LimitWatch]):
    """A back end's, by sandbox."""

    def __init__(self, settings: BackendSettings, find_meter: Callable[[str], Meter | None]) -> None:
        self._settings, self._find_meter = settings, find_meter

    def of(self, directory: SandboxDirectory, *, is_new: bool = False) -> LimitWatch:
        if (sandbox := directory.sandbox) not in self:
            self[sandbox] = LimitWatch(directory, self._settings, partial(self._find_meter, sandbox), is_new=is_new)
        return self[sandbox]
