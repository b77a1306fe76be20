"""Chromium, signed in to a stack's web app."""

import re
from contextlib import asynccontextmanager

import httpx
from playwright.async_api import async_playwright, expect

from offshift_browser.settings import BrowserSettings
from tests.harness.waiting import PATIENCE

# Wherever this is shown, it must stay text. `Visits` fails a test in which it became an element.
MARKUP = "<img src=x id=injected onerror=alert(1)><script>alert(2)</script>"

expect.set_options(timeout=PATIENCE * 1000)


def sign_in_link(stack, person=None):
    response = stack.api.post("/api/v1/sign-in-links", headers=person and person.headers)
    assert response.status_code == 201, response.text
    return response.json()["url"]


def signed_in_client(stack, person=None):
    """For what needs no browser. It sends forms as our own pages do."""
    options = {"headers": {"Origin": stack.url}, "trust_env": False, "timeout": PATIENCE}
    sent = httpx.post(f"{stack.url}/sign-in", data={"code": sign_in_link(stack, person).partition("#")[2]}, **options)
    assert sent.status_code == 303, sent.text
    return httpx.Client(base_url=stack.url, cookies=sent.cookies, **options)


class Visits:
    def __init__(self, browser):
        self._browser, self.faults = browser, []

    async def signed_out(self, stack, **options):
        context = await self._browser.new_context(base_url=stack.url, **options)
        context.set_default_timeout(PATIENCE * 1000)
        page = await context.new_page()
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and self.faults.append(said.text))
        page.on("request", lambda sent: re.search("/x$", sent.url) and self.faults.append("markup became an image"))
        return page

    async def __call__(self, stack, person=None, **options):
        page = await self.signed_out(stack, **options)
        code = sign_in_link(stack, person).partition("#")[2]
        sent = await page.request.post("/sign-in", form={"code": code}, headers={"Origin": stack.url}, max_redirects=0)
        assert sent.status == 303, await sent.text()
        return page


@asynccontextmanager
async def chromium():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=BrowserSettings().find_chromium())
        yield browser
        await browser.close()


@asynccontextmanager
async def visits_in(browser):
    visits = Visits(browser)
    yield visits
    for context in browser.contexts:
        await context.close()
    assert visits.faults == []


@asynccontextmanager
async def visiting():
    async with chromium() as browser, visits_in(browser) as visits:
        yield visits
