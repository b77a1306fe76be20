"""Distinct tool calls of about 200 bytes, from an agent in a sandbox through the log to an SSE client."""

import asyncio
import re
import statistics
import time
from contextlib import AsyncExitStack

from benchmarks.bench import SESSIONS, Bench, Figure, Figures, median_of

SENT = re.compile(rb'"sent":([\d.]+)')


async def _journeys(bench: Bench, *, sessions: int, count: int, rate: int = 0) -> list[tuple[float, float]]:
    """When each event was sent and when it arrived. A first prompt takes the boot out of the figure."""
    repository = bench.repository()
    async with AsyncExitStack() as opened:
        ids = [await bench.start(repository, "1 0", "ticker") for _ in range(sessions)]
        watchers = [await opened.enter_async_context(bench.watch(session)) for session in ids]
        for watcher in watchers:
            await watcher.completed()
            watcher.arrivals.clear()
        sending = (bench.send(session, f"{count} {rate}") for session in ids)
        await asyncio.gather(*sending, *(watcher.completed() for watcher in watchers))
    journeys = [
        (float(sent), arrived) for each in watchers for arrived, lines in each.arrivals for sent in SENT.findall(lines)
    ]
    assert len(journeys) == sessions * count, f"{len(journeys)} events came, of {sessions * count}"
    return journeys


async def throughput(bench: Bench) -> Figures:
    for sessions, name in ((1, "events, 1 session"), (20, "events, 20 sessions")):
        sent, arrived = zip(*await _journeys(bench, sessions=sessions, count=30_000 // sessions), strict=True)
        yield Figure(name, len(sent) / (max(arrived) - min(sent)), "a second")


async def latency(bench: Bench) -> Figures:
    for rate, seconds in ((20, 10), (4000, 4)):
        journeys = await _journeys(bench, sessions=1, count=rate * seconds, rate=rate)
        delays = [1000 * (arrived - sent) for sent, arrived in journeys]
        percentiles = statistics.quantiles(delays, n=100, method="inclusive")
        for rank in (50, 99):
            yield Figure(f"sandbox to SSE client at {rate:,} events a second, p{rank}", percentiles[rank - 1], "ms")
        # An agent that is held up stamps its events late, which would hide the wait.
        if (reached := len(journeys) / (journeys[-1][0] - journeys[0][0])) < rate * 0.95:
            yield Figure("  but the agent could send only", reached, "a second")


async def reading(bench: Bench) -> Figures:
    count = 10_000
    session = await bench.start(bench.repository(), f"{count} 0", "ticker")

    async def stream() -> float:
        began = time.time()
        async with bench.watch(session) as watcher:
            await watcher.completed()
        return time.time() - began

    async def download() -> float:
        began = time.time()
        async with bench.api.get(f"{SESSIONS}/{session}/log") as response:
            log = await response.read()
        seconds = time.time() - began
        assert len(SENT.findall(log)) == count
        return seconds

    yield await median_of("reading 10,000 events as SSE", stream)
    yield await median_of("reading 10,000 events as JSON Lines", download)
    bench.stack.kill("services")
    await asyncio.to_thread(bench.stack.wait_healthy)
    yield Figure("reading 10,000 events as JSON Lines, first after the services restart", 1000 * await download(), "ms")
