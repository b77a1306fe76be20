"""How cost grows with watchers, stored sessions and the length of a log."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial

from benchmarks import filling
from benchmarks.bench import OUTPUT, SESSIONS, Bench, Figure, Figures, median_of
from benchmarks.events import journeys_seen, percentiles
from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_contracts.people import ADMIN
from offshift_contracts.reading import FindSessions

RATE, SECONDS = 20, 8


async def _timed(work: Callable[[], Awaitable[object]]) -> float:
    began = time.time()
    await work()
    return time.time() - began


async def _get(bench: Bench, path: str) -> bytes:
    async with bench.api.get(path, raise_for_status=True) as response:
        return await response.read()


async def many_watchers(bench: Bench) -> Figures:
    for count in (100, 1000):
        session = await bench.start(bench.repository(), "1 0", "ticker")
        async with AsyncExitStack() as opened:
            began = time.time()
            watchers = [await opened.enter_async_context(bench.watch(session)) for _ in range(count)]
            yield Figure(f"{count:,} watchers: each to join", 1000 * (time.time() - began) / count, "ms")
            for watcher in watchers:
                await watcher.completed()
                watcher.arrivals.clear()
            await asyncio.gather(bench.send(session, f"{RATE * SECONDS} {RATE}"), *(it.completed() for it in watchers))
        delays = [arrived - sent for sent, arrived in journeys_seen(watchers)]
        assert len(delays) == count * RATE * SECONDS
        for figure in percentiles(RATE, delays):
            yield figure._replace(name=f"{count:,} watchers: {figure.name}")


async def many_sessions(bench: Bench) -> Figures:
    never_ready = bench.repository({".offshift/setup.sh": "#!/bin/sh\nsleep 600\n"})

    async def start_and_stop() -> tuple[float, str]:
        began = time.time()
        session = await bench.start(never_ready, "Rename the billing module")
        seconds = time.time() - began
        (await bench.api.post(f"{SESSIONS}/{session}/stop", raise_for_status=True)).release()
        return seconds, session

    _, model = await start_and_stop()
    stored = 0
    async with connected("gateway", Settings(nats_url=bench.stack.nats_url)) as gateway:

        async def search(words: str) -> None:
            assert (await gateway.bus.ask(FindSessions(person=ADMIN, words=words), timeout=30)).others

        for count in (1000, 100_000):
            copies = await asyncio.to_thread(filling.copy_session, bench.stack, model, stored + 1, count)
            stored, name = count, f"{count:,} sessions"
            starts = [(await start_and_stop())[0] for _ in range(9)]
            yield Figure(f"{name}: start one", 1000 * statistics.median(starts), "ms")
            for what, work in {
                "list the newest": partial(_get, bench, SESSIONS),
                "list the oldest": partial(_get, bench, f"{SESSIONS}?after={copies[-51]}"),
                "search, many found": partial(search, "billing rename"),
                "search, only the oldest found": partial(search, copies[-1]),
                "get one that is not in memory": lambda left=copies: _get(bench, f"{SESSIONS}/{left.pop()}"),
            }.items():
                yield await median_of(f"{name}: {what}", partial(_timed, work), 9)
            yield Figure(f"{name}: restart", 1000 * await _timed(partial(_restart, bench)), "ms")


async def _restart(bench: Bench) -> None:
    bench.stack.kill("services")
    await asyncio.to_thread(bench.stack.wait_healthy)


async def _download(bench: Bench, session: str) -> None:
    async with bench.api.get(f"{SESSIONS}/{session}/log", raise_for_status=True) as response:
        async for _ in response.content.iter_any():
            pass


async def long_session(bench: Bench) -> Figures:
    for count in (1000, 1_000_000):
        session = await bench.start(bench.repository(), "true")
        await asyncio.to_thread(bench.stack.wait, session)
        await asyncio.to_thread(filling.add_tool_calls, bench.stack, session, count)
        name, get = f"{count:,} events", partial(_get, bench, f"{SESSIONS}/{session}")

        async def first_event(after: int, session: str = session) -> None:
            async with bench.watch(session, after) as watcher:
                await watcher.until(b"data:")

        async def follow_up(session: str = session) -> float:
            async with bench.watch(session, bench.stack.show(session)["position"]) as watcher:
                began = time.time()
                await bench.send(session, "echo here")
                await watcher.until(OUTPUT)
                seconds = time.time() - began
                await watcher.completed()
            return seconds

        yield await median_of(f"{name}: get", partial(_timed, get))
        for place, after in (("start", 0), ("end", count)):
            yield await median_of(f"{name}: open at its {place}", partial(_timed, partial(first_event, after)))
        yield Figure(f"{name}: read all", count / await _timed(partial(_download, bench, session)), "a second")
        yield await median_of(f"{name}: follow-up to first output", follow_up)
        yield Figure(f"{name}: restart", 1000 * await _timed(partial(_restart, bench)), "ms")
        yield Figure(f"{name}: get, first after a restart", 1000 * await _timed(get), "ms")
