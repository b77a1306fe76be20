"""Doing one step. Tool calls and replays both come here, so what was recorded is what replays."""

import asyncio
from http import HTTPStatus

from playwright.async_api import Error, Locator, Page, expect
from playwright.async_api import TimeoutError as TimedOut

from offshift_browser.running.elements import STEP_SECONDS, matches, the_one, until
from offshift_browser.running.site import Failed
from offshift_browser.running.window import LOAD_SECONDS, Window
from offshift_contracts.steps import Element, Step


async def perform(window: Window, step: Step) -> None:
    """Raises `Failed`. A check, or a step whose element is not there yet, waits for some seconds."""
    await window.begin_step()
    try:
        # A page that never yields can keep Playwright from ever answering.
        async with asyncio.timeout(LOAD_SECONDS + 2 * STEP_SECONDS):
            if step.is_check:
                await _check(window, step)
                return _require_a_page(window, step)
            await _act(window, step)
            await window.settle()
    except (Error, TimeoutError) as error:
        if not window.left_for:
            raise Failed(_explain(window.page, step, error)) from None
    if window.left_for:
        raise Failed(f"{window.left_for} is outside the app")
    _require_a_page(window, step)
    return None


def text_in(page: Page, scope: Element, text: str) -> Locator:
    return (matches(page, scope) if scope.ways or scope.frame else page).get_by_text(text).filter(visible=True).first


def reason_of(error: Exception) -> str:
    """Playwright's first line, without the name of its own method."""
    if not isinstance(error, Error):
        return str(error) or "the page does not answer"
    return error.message.partition("\n")[0].split(": ", 1)[-1]


def _require_a_page(window: Window, step: Step) -> None:
    """Nothing of the app is on an error page, so any check that something is absent would pass there."""
    if window.page.url.startswith("chrome-error:"):
        raise Failed("the page did not load")
    if step.do in ("expect_no_text", "expect_hidden") and window.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise Failed(f"the page answered {window.status}")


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
            await (_act_on(focused.last, step) if await focused.count() else page.keyboard.press(value))
        case _:
            await _act_on(await the_one(page, step), step)


async def _act_on(element: Locator, step: Step) -> None:
    value = step.value or ""
    match step.do:
        case "click":
            await element.click()
        case "press":
            await element.press(value)
        case "hover":
            await element.hover()
        case "type":
            await element.fill(value)
        case "select":
            await element.select_option(value)
        case _:
            await element.set_checked(step.do == "check")


async def _check(window: Window, step: Step) -> None:
    page, value = window.page, step.value or ""
    match step.do:
        case "expect_text" | "expect_no_text":
            await until(text_in(page, step, value), is_there=step.do == "expect_text")
        case "expect_visible" | "expect_hidden":
            await until(matches(page, step).nth((step.nth or 1) - 1), is_there=step.do == "expect_visible")
        case "expect_url":
            limit = STEP_SECONDS * 1000
            await page.wait_for_url(lambda url: window.site.matches(url, value), wait_until="commit", timeout=limit)
        case _:
            await _has_value(await the_one(page, step), value)


async def _has_value(field: Locator, value: str) -> None:
    if await field.input_value() != value:
        try:
            await expect(field).to_have_value(value, timeout=STEP_SECONDS * 1000)
        except AssertionError:
            is_password = await field.get_attribute("type") == "password"
            raise Failed(f'its value is "{"hidden" if is_password else await field.input_value()}"') from None


def _explain(page: Page, step: Step, error: Exception) -> str:
    if not isinstance(error, TimedOut):
        return reason_of(error)
    match step.do:
        case "expect_text":
            return f'the text "{step.value}" is not on the page'
        case "expect_no_text":
            return f'the text "{step.value}" is on the page'
        case "expect_visible":
            return f"no {step.describe_element()} is visible"
        case "expect_hidden":
            return f"{step.describe_element()} is visible"
        case "expect_url":
            return f"the address is {page.url}"
    if not step.ways:
        return f"the page did not load in {LOAD_SECONDS} s"
    return f"{step.describe_element()} did not respond: it may be disabled or covered, or lack that option"
