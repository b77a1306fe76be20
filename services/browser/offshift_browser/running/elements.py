"""From a step's words to an element, and from an element to words that will find it again."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, cast

from playwright.async_api import ElementHandle, FrameLocator, Locator, Page
from playwright.async_api import TimeoutError as TimedOut
from pydantic import ValidationError

from offshift_browser.running.site import Failed
from offshift_contracts.steps import Element

STEP_SECONDS = 5
_INNER_FRAME = " >> "
_FACTS = """element => {
    const path = [];
    for (let each = element; each; each = each.parentElement ?? each.getRootNode().host) {
        // An id with digits in it is often made anew for each page.
        if (/^[a-z_-]+$/i.test(each.id) && each.getRootNode().querySelectorAll("#" + each.id).length == 1) {
            path.unshift("#" + each.id);
            break;
        }
        const alike = [...each.parentNode.children].filter(other => other.localName == each.localName);
        path.unshift(CSS.escape(each.localName) + (alike[1] ? `:nth-of-type(${alike.indexOf(each) + 1})` : ""));
    }
    const text = (element.innerText ?? "").trim();
    return {
        test_id: element.getAttribute("data-testid"),
        label: element.labels?.[0]?.innerText.trim(),
        placeholder: element.getAttribute("placeholder"),
        text: text.length <= 80 ? text : null,
        css: path.join(" > "),
    };
}"""


def matches(page: Page, element: Element, *, exact: bool = False) -> Locator:
    """All the visible elements that fit."""
    root: Page | FrameLocator = page
    for frame in element.frame.split(_INNER_FRAME) if element.frame else ():
        root = root.frame_locator(f"css={frame}")
    if element.role:
        found = root.get_by_role(cast(Any, element.role.lower()), name=element.name, exact=exact)
    elif element.label:
        found = root.get_by_label(element.label, exact=exact)
    elif element.placeholder:
        found = root.get_by_placeholder(element.placeholder, exact=exact)
    elif element.text:
        found = root.get_by_text(element.text, exact=exact)
    elif element.test_id:
        found = root.get_by_test_id(element.test_id)
    else:
        found = root.locator(f"css={element.css or 'body'}")
    return found.filter(visible=True)


async def until(found: Locator, *, is_there: bool = True) -> None:
    """On a busy machine the time can run out before the first look, so there is always a last one."""
    try:
        await found.wait_for(state="attached" if is_there else "detached", timeout=STEP_SECONDS * 1000)
    except TimedOut:
        if bool(await found.count()) != is_there:
            raise


async def the_one(page: Page, element: Element) -> Locator:
    found, index = matches(page, element), (element.nth or 1) - 1
    if (count := await found.count()) <= index:
        try:
            await until(found.nth(index))
        except TimedOut:
            raise Failed(f"no {element.describe_element()} is visible") from None
        count = await found.count()
    exactly = matches(page, element, exact=True)
    if count > 1 and (exact_count := await exactly.count()):
        count, found = exact_count, exactly
    if count > 1 and not element.nth:
        raise Failed(f"{count} elements fit {element.describe_element()}: say which with `nth`, or use other words")
    return found.nth(index)


async def of_ref(page: Page, ref: str, snapshot: str) -> Element:
    line = re.search(rf'^ *- \'?(\w+)(?: ("(?:[^"\\]|\\.)*"))?[^"\n]*?\[ref={ref}\]', snapshot, re.MULTILINE)
    handles = await page.locator(f"aria-ref={ref}").element_handles() if f"[ref={ref}]" in snapshot else []
    if not handles:
        raise Failed(f"{ref} is not on the page now: take a new snapshot")
    role = {}
    with suppress(ValueError):
        role = {"role": line[1], "name": json.loads(line[2])} if line and line[2] else {}
    return await of_handle(page, handles[0], role)


async def of_handle(page: Page, handle: ElementHandle, role: dict[str, str]) -> Element:
    async def ways() -> AsyncIterator[dict[str, str]]:
        if role:
            yield role
        for way, words in (await handle.evaluate(_FACTS)).items():
            if words:
                yield {way: words}

    frame = await _frames_around(handle) if len(page.frames) > 1 else None
    async for way in ways():
        with suppress(ValidationError):
            element = Element.model_validate({**way, "frame": frame})
            place = "(all, one) => [all.indexOf(one) + 1, all.length]"
            nth, count = await matches(page, element, exact=True).evaluate_all(place, handle)
            if nth:
                return element.but(nth=nth if count > 1 else None)
    raise Failed("that element is not visible")


async def _frames_around(handle: ElementHandle) -> str | None:
    path: list[str] = []
    while (frame := await handle.owner_frame()) and frame.parent_frame:
        handle = await frame.frame_element()
        path.insert(0, (await handle.evaluate(_FACTS))["css"])
    return _INNER_FRAME.join(path) or None
