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
CLAUDE_FOLLOW_UP = "request to first model request, follow-up"
ONLY_ACCEPTED = "sessions accepted, 8 clients, while none boots"
AGENT_START_SECONDS = 2


async def to_first_output(bench: Bench, repository: Repository, **body: str) -> float:
    began = time.time()
    async with bench.watch(await bench.start(repository, "echo here", **body)) as watcher:
        await watcher.until(OUTPUT)
        seconds = time.time() - began
        await watcher.completed()
    return seconds


async def first_output(bench: Bench) -> Figures:
    yield await median_of("request to first output", partial(to_first_output, bench, bench.repository()), times=9)


def _with_setup(bench: Bench, count: int) -> Repository:
    files = {f"src/part_{number // 100}/file_{number}.py": f"NUMBER = {number}\n" for number in range(count)}
    # It prints nothing, so that the first output is the prompt's.
    return bench.repository(files | {".offshift/setup.sh": "#!/bin/sh\nsleep 1; touch ~/set-up\n"})


async def prebuilt(bench: Bench) -> Figures:
    for count in (50, 50_000):
        name = f"request to first output, prebuilt, {count:,} files"
        yield await median_of(name, partial(to_first_output, bench, _with_setup(bench, count)), times=3)


async def claude(bench: Bench) -> Figures:
    """Only a project gets spares, so the repository that is not warm is none."""
    session = ""

    async def to_model_request(ask: Callable[[str], Awaitable[str]]) -> float:
        nonlocal session
        marker, began = bench.model.script(Say("Done.")), time.time()
        session = await ask(marker)
        seconds = await moment_when(lambda: bench.model.requests_for(marker)) - began
        view = await asyncio.to_thread(bench.stack.wait, session)
        assert view["outcome"] == "completed", view["error"]
        return seconds

    async def on_a_spare() -> float:
        await moment_when(lambda: any(bench.stack.home.glob("sandboxes/spares/*/ready")))
        await asyncio.sleep(AGENT_START_SECONDS)
        return await to_model_request(start_in_project)

    project = {"name": "warm", "settings": {"repository": _with_setup(bench, 50).url}}
    await bench.api.post("/api/v1/projects", json=project, raise_for_status=True)
    start_in_project = partial(bench.start, bench.repository(), agent="claude", target="warm")
    await to_model_request(start_in_project)
    yield await median_of(CLAUDE_WARM, on_a_spare)
    yield await median_of(CLAUDE_FOLLOW_UP, partial(to_model_request, partial(bench.send, session)))
    start = partial(bench.start, _with_setup(bench, 50_000), agent="claude")
    yield await median_of(CLAUDE_COLD, partial(to_model_request, start))


async def accepting(bench: Bench) -> Figures:
    """The sessions really start, so their sandboxes compete for the processors. Then they are only queued."""
    repository = bench.repository()
    await to_first_output(bench, repository)
    yield await accepted_by(start := partial(bench.start, repository, "true"))
    [host] = bench.stack.api.get("/api/v1/hosts").json()["hosts"]
    await asyncio.to_thread(bench.stack.cli, "host", "drain", host["host"], "--wait", check=True)
    yield (await accepted_by(start))._replace(name=ONLY_ACCEPTED)


async def accepted_by(start: Callable[[], Awaitable[str]], clients: int = 8, each: int = 50) -> Figure:
    async def client() -> list[str]:
        return [await start() for _ in range(each)]

    began = time.time()
    accepted = {session for ids in await asyncio.gather(*(client() for _ in range(clients))) for session in ids}
    return Figure(f"sessions accepted, {clients} clients", len(accepted) / (time.time() - began), "a second")
