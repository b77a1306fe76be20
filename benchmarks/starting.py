"""From a request to the first sign of work."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks.bench import OUTPUT, Bench, Figure, Figures, median_of, moment_when
from offshift_cli.demo.script import Say
from tests.harness import Repository

CLAUDE_WARM = "request to first model request, warm"
CLAUDE_COLD = "request to first model request, not warm"


async def _to_first_output(bench: Bench, repository: Repository) -> float:
    began = time.time()
    async with bench.watch(await bench.start(repository, "echo here")) as watcher:
        await watcher.until(OUTPUT)
        seconds = time.time() - began
        await watcher.completed()
    return seconds


async def first_output(bench: Bench) -> Figures:
    yield await median_of("request to first output", partial(_to_first_output, bench, bench.repository()), times=9)


async def prebuilt(bench: Bench) -> Figures:
    for count in (50, 50_000):
        files = {f"src/part_{number // 100}/file_{number}.py": f"NUMBER = {number}\n" for number in range(count)}
        # It prints nothing, so that the first output is the prompt's.
        repository = bench.repository(files | {".offshift/setup.sh": "#!/bin/sh\nsleep 1; touch ~/set-up\n"})
        name = f"request to first output, prebuilt, {count:,} files"
        yield await median_of(name, partial(_to_first_output, bench, repository), times=3)


async def claude(bench: Bench) -> Figures:
    repository = bench.repository()

    async def to_model_request(session: str | None) -> tuple[float, str]:
        marker, began = bench.model.script(Say("Done.")), time.time()
        session = await (bench.send(session, marker) if session else bench.start(repository, marker, "claude"))
        seconds = await moment_when(lambda: bench.model.requests_for(marker)) - began
        view = await asyncio.to_thread(bench.stack.wait, session)
        assert view["outcome"] == "completed", view["error"]
        return seconds, session

    async def seconds_for(session: str | None) -> float:
        return (await to_model_request(session))[0]

    name = "request to Claude Code's first model request"
    yield await median_of(f"{name}, new session", partial(seconds_for, None), times=3)
    _, session = await to_model_request(None)
    yield await median_of(f"{name}, follow-up", partial(seconds_for, session))


async def accepting(bench: Bench) -> Figures:
    """The sessions really start, so their sandboxes compete for the processors."""
    repository = bench.repository()
    await _to_first_output(bench, repository)
    yield await accepted_by(lambda: bench.start(repository, "true"))


async def accepted_by(start: Callable[[], Awaitable[str]], clients: int = 8, each: int = 50) -> Figure:
    async def client() -> list[str]:
        return [await start() for _ in range(each)]

    began = time.time()
    accepted = {session for ids in await asyncio.gather(*(client() for _ in range(clients))) for session in ids}
    return Figure(f"sessions accepted, {clients} clients", len(accepted) / (time.time() - began), "a second")
