"""One host under ten times the usual: a flood, many secrets, huge messages and many sandboxes."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from benchmarks.bench import OUTPUT, SESSIONS, Bench, Figure, Figures, median_of
from benchmarks.events import SENT
from benchmarks.footprint import own_cpu_seconds
from benchmarks.starting import to_first_output

QUIET_RATE = 50
SECRETS = 1000
SANDBOXES = 200
HUGE_MIB = 30
BULKY = Path(__file__).with_name("bulky.py")


async def _idle_session(bench: Bench, target: str) -> str:
    session = await bench.start(bench.repository(), "1 0", "ticker", target=target)
    await asyncio.to_thread(bench.stack.wait, session)
    return session


async def _journeys(bench: Bench, target: str, prompt: str) -> list[tuple[float, float]]:
    session = await _idle_session(bench, target)
    async with bench.watch(session) as watcher:
        await watcher.completed()
        watcher.arrivals.clear()
        await bench.send(session, prompt)
        await watcher.completed()
    return [(float(sent), arrived) for arrived, lines in watcher.arrivals for sent in SENT.findall(lines)]


async def _quiet_delays(bench: Bench, target: str, seconds: int = 8) -> list[float]:
    """In milliseconds."""
    journeys = await _journeys(bench, target, f"{QUIET_RATE * seconds} {QUIET_RATE}")
    return [1000 * (arrived - sent) for sent, arrived in journeys]


def _p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[98]


@asynccontextmanager
async def _neighbour(bench: Bench, target: str) -> AsyncIterator[None]:
    """It sends all that it can meanwhile."""
    session = await _idle_session(bench, target)
    await bench.send(session, "100000000 0")
    yield
    assert not bench.stack.show(session)["prompts"][-1]["outcome"], "the neighbour ended too soon"
    await bench.api.post(f"{SESSIONS}/{session}/stop", raise_for_status=True)
    await asyncio.to_thread(bench.stack.wait, session)


async def flood(bench: Bench) -> Figures:
    target = bench.repository().url
    yield Figure("a quiet session's p99, alone", _p99(await _quiet_delays(bench, target)), "ms")
    async with _neighbour(bench, target):
        yield Figure("a quiet session's p99, beside a flood", _p99(await _quiet_delays(bench, target)), "ms")


async def many_secrets(bench: Bench) -> Figures:
    project, name = await bench.project(SECRETS), f"with {SECRETS:,} secrets"
    first_output = partial(to_first_output, bench, bench.repository(), target=project)
    yield await median_of(f"request to first output, {name}", first_output, times=3)
    yield Figure(f"event to client, p50, {name}", statistics.median(await _quiet_delays(bench, project, 4)), "ms")
    sent, arrived = zip(*await _journeys(bench, project, "20000 0"), strict=True)
    yield Figure(f"events, {name}", len(sent) / (max(arrived) - min(sent)), "a second")


async def huge_messages(bench: Bench) -> Figures:
    """Each is scrubbed, since their project has a secret."""
    project = await bench.project(1, {"ticker.py": BULKY.read_text()})
    bulky = await _idle_session(bench, project)
    for kind in ("tool result", "text"):
        delays = asyncio.ensure_future(_quiet_delays(bench, bench.repository().url, 6))
        await asyncio.sleep(2)
        await bench.send(bulky, f"{kind} {HUGE_MIB}")
        yield Figure(f"a quiet session's longest wait, beside a {kind} of {HUGE_MIB} MiB", max(await delays), "ms")
        assert (await asyncio.to_thread(bench.stack.wait, bulky))["outcome"] == "completed"


async def many_sandboxes(bench: Bench) -> Figures:
    stack, repository, name = bench.stack, bench.repository(), f"{SANDBOXES} live sandboxes"
    stack.configure(max_sandboxes=SANDBOXES + 10, port=stack.url.rpartition(":")[2])
    await asyncio.to_thread(lambda: (stack.down(), stack.up()))
    began = time.time()
    for session in [await bench.start(repository, "echo here; sleep 3600") for _ in range(SANDBOXES)]:
        async with bench.watch(session) as watcher:
            await watcher.until(OUTPUT)
    yield Figure(f"starting {name}", SANDBOXES / (time.time() - began), "a second")
    before = own_cpu_seconds(services := stack.pid("services"))
    await asyncio.sleep(10)
    yield Figure(f"the services' share of a core, with {name}", 10 * (own_cpu_seconds(services) - before), "%")
    first_output = partial(to_first_output, bench, repository)
    yield await median_of(f"request to first output, beside {name}", first_output, times=3)
    yield Figure(f"a quiet session's p99, beside {name}", _p99(await _quiet_delays(bench, repository.url)), "ms")
