"""Background work: tasks that end with their owner, and loops that outlive their errors."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from typing import Any, NoReturn, Self, TypeVar

import structlog

from offshift_contracts.problems import Unavailable

log = structlog.get_logger()
T = TypeVar("T")
U = TypeVar("U")


class Tasks:
    """Unlike in a task group, one task's error is logged and leaves the others running."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("task_failed", exc_info=error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=1)


async def first_of(*works: Coroutine[Any, Any, None]) -> None:
    """Run these until one ends, and cancel the others."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()


async def both(first: Coroutine[Any, Any, T], second: Coroutine[Any, Any, U]) -> tuple[T, U]:
    """At the same time. Unlike in a task group, an error is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            one, other = group.create_task(first), group.create_task(second)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return one.result(), other.result()


def backoff(first: float = 0.02, longest: float = 0.5) -> Iterator[float]:
    delay = first
    while True:
        yield delay
        delay = min(delay * 2, longest)


async def when_available(attempt: Callable[[], Awaitable[T]], patience: float | None = None) -> T:
    """Repeat `attempt` while it raises `Unavailable`: for `patience` seconds, or for ever."""
    clock, delays = asyncio.get_running_loop().time, backoff()
    started = last_logged = clock()
    while True:
        try:
            return await attempt()
        except Unavailable as error:
            if patience is not None and clock() - started >= patience:
                raise
            if clock() - last_logged > 10:
                last_logged = clock()
                log.warning("still_waiting", reason=error.detail)
        await asyncio.sleep(next(delays))


async def pause(wake: asyncio.Event, seconds: float | None) -> None:
    """Wait until woken, or for `seconds` at most."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await wake.wait()
    wake.clear()


async def every(seconds: float, step: Callable[[], Awaitable[object]], wake: asyncio.Event | None = None) -> NoReturn:
    """Run `step` now, whenever woken, and at least every `seconds`."""
    wake = wake or asyncio.Event()
    while True:
        try:
            await when_available(step)
        except Exception:
            log.exception("step_failed", step=getattr(step, "__qualname__", ""))
        await pause(wake, seconds)
