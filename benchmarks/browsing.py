"""An agent's browser tools, beside plain Playwright doing the same to the same app on this machine's loopback."""

import time
from asyncio import sleep
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from playwright.async_api import Page, async_playwright

from benchmarks.bench import Bench, Figure, Figures, median_of
from benchmarks.plain_shop import plain_shop
from offshift_browser.settings import BrowserSettings
from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_cli.demo import shop
from offshift_contracts.ids import new_id
from offshift_contracts.tools import CallTool
from tests.projects.team import add_project, done

TIMES, THINKING_SECONDS = 15, 0.15
PRODUCT_PAGE = "/products/green-tea"
CALLS: dict[str, dict[str, Any]] = {
    "navigate": {"url": PRODUCT_PAGE},
    "snapshot": {},
    "type": {"label": "Quantity", "value": "3"},
    "verify_text": {"value": shop.PRODUCT},
    "screenshot": {},
    "click": {"role": "link", "name": "Cart"},
}


async def _plain_call(page: Page, url: str, tool: str) -> None:
    """An action ends with a snapshot, as the tool's answer does."""
    match tool:
        case "navigate":
            await page.goto(url + PRODUCT_PAGE)
        case "type":
            await page.get_by_label("Quantity").fill("3")
        case "click":
            await page.get_by_role("link", name="Cart").click()
            await page.wait_for_load_state()
        case "verify_text":
            return await page.get_by_text(shop.PRODUCT).wait_for()
        case "screenshot":
            await page.screenshot(type="jpeg", quality=70)
            return None
    await page.aria_snapshot(mode="ai")
    return None


@asynccontextmanager
async def _plain_page(directory: Path) -> AsyncIterator[tuple[Page, str]]:
    async with plain_shop(directory) as url, async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=BrowserSettings().find_chromium())
        page = await chromium.new_page()
        await page.goto(url + shop.SIGN_IN_PATH)
        await page.get_by_label("Email").fill(shop.LOGIN)
        await page.get_by_label("Password").fill(shop.PASSWORD)
        await page.get_by_role("button").click()
        yield page, url


async def _timed(work: Callable[[], Awaitable[None]]) -> float:
    """An agent thinks between calls, and the picture of the last step is taken meanwhile."""
    await sleep(THINKING_SECONDS)
    began = time.perf_counter()
    await work()
    return time.perf_counter() - began


async def browser_tools(bench: Bench) -> Figures:
    """From a sandbox's host, over the bus, to the answer. Recording and masking are on."""
    stack, repository = bench.stack, bench.repository(shop.FILES)
    project = add_project(stack, repository)
    account = {"path": shop.SIGN_IN_PATH, "login": shop.LOGIN, "password": shop.PASSWORD}
    done(stack.api.put(f"/api/v1/projects/{project}/account", json=account))
    session = stack.start(project, "true", publish=False)
    stack.wait(session)
    async with (
        connected("sandboxes", Settings(nats_url=stack.nats_url)) as host,
        _plain_page(bench.directory / "plain") as plain,
    ):

        async def call(tool: str) -> None:
            request = CallTool(
                session=session, project=project, call=new_id(), tool=f"browser_{tool}", arguments=CALLS[tool]
            )
            reply = await host.bus.ask(request, to="browser", patience=90)
            assert not reply.failed, reply.text

        yield Figure("first call: start, sign in, navigate", 1000 * await _timed(partial(call, "navigate")), "ms")
        for tool in CALLS:
            for name, work in (
                ("offshift", partial(call, tool)),
                ("plain Playwright", partial(_plain_call, *plain, tool)),
            ):
                yield await median_of(f"browser_{tool}, {name}", partial(_timed, work), TIMES)
