"""What offshift costs to start, to leave running, and to ask."""

import asyncio
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, Figure, Figures, median_of
from offshift_cli.demo.script import Say

IDLE_SECONDS = 10
UP = "start to ready, second start"


async def up(bench: Bench) -> Figures:
    async def once() -> float:
        bench.stack.down()
        began = time.time()
        bench.stack.up()
        return time.time() - began

    yield await median_of(UP, once, times=3)


async def idle(bench: Bench) -> Figures:
    """The launcher and all below it, PostgreSQL and NATS included."""
    async for figure in idle_cost(launcher := bench.stack.record["pid"]):
        yield figure
    session = await bench.start(
        bench.repository(), bench.model.script(Say("Done.")), "claude", target=await bench.project(1)
    )
    assert (await asyncio.to_thread(bench.stack.wait, session))["outcome"] == "completed"
    async for figure in idle_cost(launcher):
        yield figure._replace(name=f"{figure.name}, with Claude Code waiting in a sandbox and in a spare")


async def idle_cost(launcher: int) -> Figures:
    await asyncio.sleep(2)
    before = _cpu_seconds(launcher)
    await asyncio.sleep(IDLE_SECONDS)
    yield Figure("idle CPU", 100 * (_cpu_seconds(launcher) - before) / IDLE_SECONDS, "% of a core")
    kibibytes = sum(
        int(size) for text in _files(launcher, "smaps_rollup") for size in re.findall(r"\nPss: *(\d+)", text)
    )
    yield Figure("idle memory (PSS)", kibibytes * 1024 / 1e6, "MB")


async def show(bench: Bench) -> Figures:
    session = await bench.start(bench.repository(), "true")
    async with bench.watch(session) as watcher:
        await watcher.completed()

    async def run(*command: str) -> float:
        began = time.time()
        subprocess.run(command, env=bench.stack.environment, stdout=subprocess.DEVNULL, check=True)
        return time.time() - began

    ours = await median_of("`offshift show`", partial(run, *bench.stack.command, "show", session), times=9)
    bare = await median_of("`python -c pass`", partial(run, sys.executable, "-c", "pass"), times=9)
    yield ours
    yield bare
    yield Figure("`offshift show` against `python -c pass`", ours.value / bare.value, "times")


def own_cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def _cpu_seconds(root: int) -> float:
    # User and system time, of each process and of its children that have ended.
    ticks = sum(int(field) for text in _files(root, "stat") for field in text.rpartition(")")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def _files(pid: int, name: str) -> Iterator[str]:
    """This file in /proc, of a process and of all below it."""
    with suppress(FileNotFoundError, ProcessLookupError):
        yield Path(f"/proc/{pid}/{name}").read_text()
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _files(int(child), name)
