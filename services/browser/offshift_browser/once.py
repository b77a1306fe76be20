"""Work that must not be done again when its request is."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Once:
    """A repeat joins the work or gets its result, while that is among the last `kept`. A failure is not kept."""

    def __init__(self, kept: int = 0) -> None:
        self._kept = kept
        self._running: dict[str, asyncio.Task[Any]] = {}
        self._done: dict[str, asyncio.Task[Any]] = {}

    async def do(self, key: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if not (task := self._done.get(key) or self._running.get(key)):
            task = self._running[key] = asyncio.create_task(work())
            task.add_done_callback(lambda ended: self._finish(key, ended))
        result: T = await asyncio.shield(task)
        return result

    async def cancel(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _finish(self, key: str, task: asyncio.Task[Any]) -> None:
        del self._running[key]
        if not task.cancelled() and not task.exception():
            self._done[key] = task
            if len(self._done) > self._kept:
                del self._done[next(iter(self._done))]
