"""Doing one step. Tool calls and replays both come here, so what was recorded is what replays."""

import asyncio
from contextlib import suppress

from playwright.async_api import Error, Locator, Page, expect
from playwright.async_api import TimeoutError as TimedOut

from offshift_browser.running.elements import matches, with_element
from offshift_browser.running.site import Failed
from offshift_browser.running.window import LOAD_SECONDS, STEP_SECONDS, Window
from offshift_contracts.steps import Element, Step


async def perform(window: Window, step: Step) -> None:
    """Raises `Failed`. A check, or a step whose element is not there yet, waits for some seconds."""
    await window.begin_step()
    try:
        # A page that never yields can keep Playwright from ever answering.
        async with asyncio.timeout(LOAD_SECONDS + STEP_SECONDS):
            if step.is_check:
                return await _check(window, step)
            await _act(window, step)
            await window.settle()
    except (Error, TimeoutError) as error:
        if not window.left_for:
            raise Failed(await _explain(window.page, step, error)) from None
    if window.left_for:
        raise Failed(f"{window.left_for} is outside the app")
    return None


def text_in(page: Page, scope: Element, text: str) -> Locator:
    return (matches(page, scope) if scope.ways or scope.frame else page).get_by_text(text).filter(visible=True).first


def reason_of(error: Exception) -> str:
    """Playwright's first line, without the name of its own method."""
    if not isinstance(error, Error):
        return str(error) or "the page does not answer"
    return error.message.partition("\n")[0].split(": ", 1)[-1]


async def _act(window: Window, step: Step) -> None:
    page, value = window.page, step.value or ""
    match step.do:
        case "navigate":
            await window.go(value)
        case "back":
            await page.go_back(wait_until="domcontentloaded")
        case "wait":
            await asyncio.sleep(float(value))
        case "press" if not step.ways:
            # Unlike the keyboard, an element waits for the navigation that the key sets off.
            focused = page.locator("*:focus")
            await (focused.last if await focused.count() else page.keyboard).press(value)
        case _:
            await with_element(page, step, lambda element: _act_on(element, step))


async def _act_on(element: Locator, step: Step) -> None:
    value = step.value or ""
    match step.do:
        case "click":
            await _even_if_the_answer_is_slow(element, None)
        case "press":
            await _even_if_the_answer_is_slow(element, value)
        case "hover":
            await element.hover()
        case "type":
            await element.fill(value)
        case "select":
            await element.select_option(value)
        case _:
            await element.set_checked(step.do == "check")


async def _even_if_the_answer_is_slow(element: Locator, key: str | None) -> None:
    """Playwright has one limit for finding an element and for the page that follows, which may take much longer."""
    try:
        await (element.click() if key is None else element.press(key))
    except TimedOut as error:
        if "waiting for scheduled navigations" not in error.message and "elementHandle.press" not in error.message:
            raise
        await element.page.wait_for_event("framenavigated", timeout=(LOAD_SECONDS - STEP_SECONDS) * 1000)


async def _check(window: Window, step: Step) -> None:
    page, value = window.page, step.value or ""
    match step.do:
        case "expect_text":
            await text_in(page, step, value).wait_for()
        case "expect_no_text":
            await text_in(page, step, value).wait_for(state="detached")
        case "expect_visible":
            await matches(page, step).nth((step.nth or 1) - 1).wait_for()
        case "expect_hidden":
            await matches(page, step).nth((step.nth or 1) - 1).wait_for(state="detached")
        case "expect_url":
            limit = STEP_SECONDS * 1000
            await page.wait_for_url(lambda url: window.site.matches(url, value), wait_until="commit", timeout=limit)
        case _:
            await with_element(page, step, lambda field: _has_value(field, value))


async def _has_value(field: Locator, value: str) -> None:
    if await field.input_value() != value:
        try:
            await expect(field).to_have_value(value, timeout=STEP_SECONDS * 1000)
        except AssertionError:
            is_password = await field.get_attribute("type") == "password"
            raise Failed(f'its value is "{"hidden" if is_password else await field.input_value()}"') from None


async def _explain(page: Page, step: Step, error: Exception) -> str:
    if not isinstance(error, TimedOut):
        return reason_of(error)
    match step.do:
        case "expect_text":
            return f'the text "{step.value}" is not on the page'
        case "expect_no_text":
            return f'the text "{step.value}" is on the page'
        case "expect_hidden":
            return f"{step.describe_element()} is visible"
        case "expect_url":
            return f"the address is {page.url}"
    if not step.ways:
        return f"the page did not load in {LOAD_SECONDS} s"
    with suppress(Error, TimeoutError):
        if await asyncio.wait_for(matches(page, step).count(), 2) < (step.nth or 1):
            return f"no {step.describe_element()} is visible"
    return f"{step.describe_element()} did not respond: it may be disabled or covered, or lack that option"
