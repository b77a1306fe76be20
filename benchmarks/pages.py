"""A session's page, from the request to its last entry in sight, in Chromium."""

import time

from benchmarks.bench import Bench, Figures, median_of
from tests.web.visiting import visiting


async def opening(bench: Bench) -> Figures:
    sessions = {}
    for count in (100, 100_000):
        sessions[count] = await bench.start(bench.repository(), f"{count} 0", "ticker")
        async with bench.watch(sessions[count]) as watcher:
            await watcher.completed()

    async with visiting() as visit:
        page = await visit(bench.stack)
        for count, session in sessions.items():

            async def fetch(path: str = f"/sessions/{session}") -> float:
                began = time.time()
                assert "prompt_settled" in await (await page.request.get(path)).text()
                return time.time() - began

            async def show(path: str = f"/sessions/{session}") -> float:
                await page.goto("about:blank")
                began = time.time()
                await page.goto(path)
                box = await page.locator(".prompt_settled").bounding_box()
                assert 0 < box["y"] < page.viewport_size["height"]
                return time.time() - began

            yield await median_of(f"the page of a session of {count:,} events, served", fetch, 15)
            yield await median_of(f"the page of a session of {count:,} events, shown at its end", show, 9)
