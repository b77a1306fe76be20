import os
import re
import signal
from pathlib import Path

from playwright.async_api import expect

from offshift_contracts.ids import new_id
from tests.stack.processes import pid_of

AGENT = Path(__file__).with_name("counting_agent.py")


async def numbers(page):
    return [int(each) for each in re.findall(r"#(\d+);", await page.locator("#entries").text_content())]


async def load_all(page):
    earlier = page.locator("#earlier")
    while await earlier.is_visible():
        before = await earlier.get_attribute("data-before")
        await earlier.dispatch_event("click")
        await expect(earlier).not_to_have_attribute("data-before", before)


async def test_a_page_resumes_after_a_crash_and_a_new_one_opens_at_the_end(make_stack, make_repository, visit):
    marker = new_id()
    stack = make_stack(agents={"counting": ["python3", AGENT.name, marker]})
    session = stack.start(make_repository({AGENT.name: AGENT.read_text()}), "600", agent="counting")
    page = await visit(stack)
    await page.goto(f"/sessions/{session}")
    await expect(page.locator("#entries")).to_contain_text("#10;")
    whole = await visit(stack)
    await whole.goto(page.url)
    await page.locator("#entries").evaluate("entries => entries.dataset.most = 400")

    # The agent is in the middle of a text, and goes on while nothing serves the page.
    await page.context.set_offline(True)
    await expect(page.get_by_text("Reconnecting")).to_be_visible()
    stack.kill("services")
    os.kill(pid_of(f"python3 {AGENT.name} {marker}"), signal.SIGUSR1)
    stack.wait_healthy()
    await page.context.set_offline(False)
    assert stack.wait(session)["error"] is None
    await expect(page.locator("#title .badge")).to_have_text("Done")
    await expect(page.locator(".prompt_settled")).to_be_in_viewport()
    await expect(page.get_by_text("Reconnecting")).to_be_hidden()
    assert 0 < await page.locator(".entry").count() <= 400
    await load_all(page)
    assert await numbers(page) == list(range(600))
    # The other page has dropped nothing, so all that it has came by its stream.
    await expect(whole.locator(".prompt_settled")).to_be_in_viewport()
    assert await numbers(whole) == list(range(600))
    await expect(whole.locator(".text strong")).to_have_count(1)
    live = await whole.locator("#entries").text_content()
    assert (await page.locator("#entries").text_content()).split() == live.split()

    await page.reload()
    await expect(page.locator(".prompt_settled")).to_be_in_viewport()
    assert 0 < len(await numbers(page)) < 200
    await load_all(page)
    await expect(page.locator(".prompt_settled")).to_be_in_viewport()
    assert (await page.locator("#entries").text_content()).split() == live.split()
    assert await page.locator("#entries > .tool_result").count() == 0
