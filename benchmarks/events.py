"""Distinct tool calls of about 200 bytes, from an agent in a sandbox through the log to an SSE client."""

import asyncio
import json
import re
import statistics
import time
from contextlib import AsyncExitStack

from benchmarks.bench import OUTPUT, SESSIONS, Bench, Figure, Figures, Watcher, median_of

SENT = re.compile(rb'"sent":([\d.]+)')
SECRETS = 10
THROUGHPUT = {1: "events, 1 session", 20: "events, 20 sessions"}
READING = "reading 10,000 events"
READING_AFTER_RESTART = f"{READING}, first after a restart"
JOINING = "a new viewer's first event, during a long tool call"


def percentiles(rate: int, seconds: list[float]) -> list[Figure]:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return [Figure(f"event to client at {rate:,} a second, p{rank}", 1000 * cuts[rank - 1], "ms") for rank in (50, 99)]


def journeys_seen(watchers: list[Watcher]) -> list[tuple[float, float]]:
    return [
        (float(sent), arrived) for each in watchers for arrived, lines in each.arrivals for sent in SENT.findall(lines)
    ]


async def _journeys(bench: Bench, *, sessions: int, count: int, rate: int = 0) -> list[tuple[float, float]]:
    """When each event was sent and when it arrived. A first prompt takes the boot out of the figure."""
    repository, project = bench.repository(), await bench.project(SECRETS)
    async with AsyncExitStack() as opened:
        ids = [await bench.start(repository, "1 0", "ticker", target=project) for _ in range(sessions)]
        watchers = [await opened.enter_async_context(bench.watch(session)) for session in ids]
        for watcher in watchers:
            await watcher.completed()
            watcher.arrivals.clear()
        sending = (bench.send(session, f"{count} {rate}") for session in ids)
        await asyncio.gather(*sending, *(watcher.completed() for watcher in watchers))
    journeys = journeys_seen(watchers)
    assert len(journeys) == sessions * count, f"{len(journeys)} events came, of {sessions * count}"
    return journeys


async def throughput(bench: Bench) -> Figures:
    for sessions, name in THROUGHPUT.items():
        sent, arrived = zip(*await _journeys(bench, sessions=sessions, count=30_000 // sessions), strict=True)
        yield Figure(name, len(sent) / (max(arrived) - min(sent)), "a second")


async def latency(bench: Bench) -> Figures:
    for rate, seconds in ((20, 10), (4000, 4)):
        journeys = await _journeys(bench, sessions=1, count=rate * seconds, rate=rate)
        for figure in percentiles(rate, [arrived - sent for sent, arrived in journeys]):
            yield figure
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
        # Parsed within the time, as the peer's pages are.
        records = json.loads(b"[%b]" % log.rstrip().replace(b"\n", b","))
        seconds = time.time() - began
        assert len(records) > len(SENT.findall(log)) == count
        return seconds

    yield await median_of(f"{READING} as SSE", stream)
    yield await median_of(READING, download)
    await asyncio.to_thread(bench.stack.down)
    await asyncio.to_thread(bench.stack.up)
    yield Figure(READING_AFTER_RESTART, 1000 * await download(), "ms")


async def joining(bench: Bench) -> Figures:
    session = await bench.start(bench.repository(), "echo began; sleep 8")
    async with bench.watch(session) as watcher:
        await watcher.until(OUTPUT)
    await asyncio.sleep(0.5)
    began = time.time()
    async with bench.watch(session) as watcher:
        await watcher.until(b"data:")
        yield Figure(JOINING, 1000 * (time.time() - began), "ms")
