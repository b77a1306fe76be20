"""Recorded scenarios on the sample shop, beside the same steps in plain Playwright."""

import asyncio
import json
import time
from pathlib import Path

from playwright.async_api import Browser, StorageState, async_playwright, expect

from benchmarks.bench import Bench, Figure, Figures
from benchmarks.plain_shop import plain_shop
from offshift_browser.settings import BrowserSettings
from offshift_cli.demo import shop
from offshift_contracts.browser import HEIGHT, WIDTH

COUNT, PROJECT, UNIT = 40, "shop", "a minute"
STEPS = [
    {"do": "click", "role": "link", "name": shop.PRODUCT},
    {"do": "type", "label": "Quantity", "value": "1"},
    {"do": "click", "role": "button", "name": "Add to cart"},
    {"do": "expect_text", "value": "Total: $4.50"},
    {"do": "click", "role": "link", "name": "Account"},
    {"do": "expect_text", "value": shop.LOGIN},
]


async def scenarios(bench: Bench) -> Figures:
    """Each side starts its own browser within the time, and has a sign-in saved and its app running before."""
    stack, repository = bench.stack, bench.repository(shop.FILES)
    listed = json.dumps({"scenarios": [{"key": f"cart-{number}", "steps": STEPS} for number in range(COUNT)]})
    stack.cli("project", "add", PROJECT, repository, check=True)
    stack.cli("account", "set", PROJECT, shop.LOGIN, "--path", shop.SIGN_IN_PATH, input=shop.PASSWORD, check=True)
    stack.cli("scenario", "import", PROJECT, "-", input=listed, check=True)
    stack.cli("eval", "run", PROJECT, "--scenario", "cart-0", check=True)
    async with plain_shop(bench.directory / "plain") as url:
        plain = Plain(url, bench.directory)
        for at_once in (1, 4):
            name, began = f"scenarios of {len(STEPS)} steps, {at_once} at once", time.time()
            stack.cli("eval", "run", PROJECT, "--at-once", at_once, check=True, timeout=900)
            yield Figure(name, 60 * COUNT / (time.time() - began), UNIT)
            yield Figure(f"{name}, plain Playwright", await plain.rate(at_once, traced=False), UNIT)
            yield Figure(f"{name}, plain Playwright with a trace", await plain.rate(at_once, traced=True), UNIT)


class Plain:
    """A new context for each scenario, and a screenshot at its end. A trace also keeps the pictures on the way."""

    def __init__(self, url: str, directory: Path) -> None:
        self._url, self._directory = url, directory

    async def rate(self, at_once: int, *, traced: bool) -> float:
        began, left = time.time(), iter(range(COUNT))
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=BrowserSettings().find_chromium())
            signing_in = await browser.new_context(base_url=self._url)
            await signing_in.request.post(shop.SIGN_IN_PATH, form={"email": shop.LOGIN, "password": shop.PASSWORD})
            state = await signing_in.storage_state()

            async def work() -> None:
                for number in left:
                    await self._scenario(browser, state, self._directory / f"trace-{number}.zip" if traced else None)

            await asyncio.gather(*(work() for _ in range(at_once)))
            await browser.close()
        return 60 * COUNT / (time.time() - began)

    async def _scenario(self, browser: Browser, state: StorageState, trace: Path | None) -> None:
        size = {"width": WIDTH, "height": HEIGHT}
        async with await browser.new_context(base_url=self._url, storage_state=state, viewport=size) as context:
            if trace:
                await context.tracing.start(screenshots=True)
            page = await context.new_page()
            await page.goto("/")
            await page.get_by_role("link", name=shop.PRODUCT).click()
            await page.get_by_label("Quantity").fill("1")
            await page.get_by_role("button", name="Add to cart").click()
            await expect(page.get_by_text("Total: $4.50")).to_be_visible()
            await page.get_by_role("link", name="Account").click()
            await expect(page.get_by_text(shop.LOGIN)).to_be_visible()
            await page.screenshot(type="jpeg")
            if trace:
                await context.tracing.stop(path=trace)
