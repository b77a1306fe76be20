"""The sample shop, from its test account to a verified fix, all through the pages."""

import json
import re

import pytest
from playwright.async_api import expect

from offshift_cli.demo import shop, shop_scripts
from offshift_cli.demo.script import Call, Hang, Say
from tests.projects.team import Person, add_project, done
from tests.web.axe import assert_accessible
from tests.web.test_project_pages import open_tab, press
from tests.web.visiting import MARKUP


@pytest.fixture(scope="module")
def booted_shop(stack, tmp_path_factory):
    repository = tmp_path_factory.mktemp("shop")
    shop.create(repository)
    name = add_project(stack, repository)
    stack.cli("project", "boot", name, check=True)
    yield name
    stack.cli("project", "stop", name)


def replace_scenarios(stack, project, *scenarios):
    body = {"yaml": json.dumps({"scenarios": scenarios}), "replace": True, "prune": True}
    done(stack.api.post(f"/api/v1/projects/{project}/scenario-file", json=body))


async def expect_settled(page):
    await expect(page.locator("[data-refresh]:not([data-refresh=''])")).to_have_count(0)


async def expect_loaded(image):
    await image.scroll_into_view_if_needed()
    await expect(image).to_have_js_property("naturalWidth", 1280)


async def test_an_exploration_is_followed_and_its_candidates_are_reviewed(stack, model, booted_shop, visit):
    page = await visit(stack, Person(stack, **{booted_shop: "maintainer"}))
    await page.goto(f"/projects/{booted_shop}/account")
    await page.get_by_label("Login", exact=True).fill(shop.LOGIN)
    await page.get_by_label("Password", exact=True).fill(shop.PASSWORD)
    await page.get_by_label("Path of the sign-in page").fill(shop.SIGN_IN_PATH)
    await press(page, "Save account", "saved")
    await press(page, "Check the sign-in", "The account signed in")
    assert shop.PASSWORD not in await page.content()
    await assert_accessible(page)

    await open_tab(page, "Explorations")
    await assert_accessible(page)
    odd = dict(shop_scripts.LIST_PRODUCTS.arguments) | {"title": MARKUP, "observed": MARKUP}
    await page.get_by_label("Focus").fill(model.script(Call("propose_scenario", odd), shop_scripts.TOTAL_CART, Hang()))
    await press(page, "Start exploring")
    listed, total = page.get_by_role("article").nth(0), page.get_by_role("article").nth(1)
    await expect(total).to_contain_text("The replay failed")
    await expect(page.get_by_role("button", name="Accept")).to_have_count(0)
    await press(page, "Stop")
    await expect(listed.get_by_role("button", name="Reject")).to_be_visible()
    await expect(listed.get_by_role("heading")).to_have_text(MARKUP)
    await expect_loaded(total.get_by_role("img"))
    await assert_accessible(page)
    for action in ("Reject", "Reconsider"):
        await listed.get_by_role("button", name=action).click()
    await listed.get_by_role("button", name="Accept").click()
    await expect(listed.locator(".badge")).to_have_text("Accepted")
    await page.wait_for_load_state()
    await total.get_by_text("Edit", exact=True).click()
    await total.get_by_label("Title").fill("Three packs cost three times as much")
    await press(page, "Save candidate", "saved")
    await expect(total.get_by_role("img")).to_be_visible()
    await press(page, "Accept")
    await expect(total.locator(".badge")).to_have_text("Accepted")

    await open_tab(page, "Scenarios")
    await expect(page.locator(".folds summary")).to_contain_text([MARKUP, "Three packs"])


async def test_a_failing_scenario_is_shown_fixed_and_verified(stack, model, booted_shop, visit):
    stack.cli("account", "set", booted_shop, shop.LOGIN, "--path", shop.SIGN_IN_PATH, input=shop.PASSWORD, check=True)
    replace_scenarios(
        stack,
        booted_shop,
        {"key": "products", "title": MARKUP, "steps": shop_scripts.LIST_PRODUCTS.arguments["steps"]},
        {"key": "cart-total", "title": "Three packs", "steps": shop_scripts.TOTAL_CART.arguments["steps"]},
    )
    page = await visit(stack, Person(stack, **{booted_shop: "developer"}))
    await page.goto(f"/projects/{booted_shop}/scenarios")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Export YAML").click()
    exported = (await (await download.value).path()).read_text()
    prompt = model.script(Say(MARKUP))
    rubric = model.script(Call("give_score", {"score": 0.9, "reason": "It answered."}), Say("Done."))
    text = f"\ufeff{exported}- {{key: asked, group: agents, prompt: {prompt}, rubric: {rubric}}}\n".replace(
        "\n", "\r\n"
    )
    await page.get_by_label("From a file").set_input_files({"name": "a.yaml", "mimeType": "", "buffer": text.encode()})
    await expect(page.get_by_label("YAML")).to_have_value(re.compile("asked"))
    await press(page, "Import scenarios", "1 added, 2 unchanged.")
    await page.get_by_text("Three packs").click()
    await assert_accessible(page)

    await open_tab(page, "Runs")
    await page.get_by_label("Judge").fill("claude=")
    await press(page, "Start run")
    await expect(page.locator("#run")).to_contain_text("1 of 3 failed")
    await expect_settled(page)
    failed, judged = page.locator(".folds > details").first, page.locator(".folds > details", has_text="Model-judged")
    await expect(failed).to_contain_text(f'Step 4 failed: expect text "{shop.RIGHT_TOTAL}"')
    await judged.locator("summary").click()
    await expect(judged).to_contain_text("0.90 of 1")
    await expect(judged).to_contain_text(MARKUP)
    await expect_loaded(failed.get_by_role("img"))
    await assert_accessible(page)
    await failed.get_by_role("button", name="Play the recording").click()
    await expect(failed.locator("video")).to_have_js_property("videoWidth", 1280)
    await expect(failed.locator("video")).not_to_have_js_property("currentTime", 0)
    run = page.url
    await failed.get_by_role("link", name="Steps").click()
    await expect(page.locator("video")).to_have_js_property("videoWidth", 1280)
    await assert_accessible(page)

    await page.goto(run)
    await page.get_by_label("A hint for the agent").fill(model.script(*shop_scripts.FIX))
    await press(page, "Fix this", "working on a fix")
    await page.get_by_role("link", name="See the verification").click()
    await expect(page.locator("#run")).to_contain_text("3 of 3 passed")
    await expect_settled(page)
    await expect(page.locator(".folds .state")).to_have_text(["Fixed", "Still passing", "Still passing"])
    for name in ("Before the fix, failing", "After the fix, passing"):
        await expect_loaded(page.get_by_role("img", name=name).first)
    await assert_accessible(page)
    verification = page.url
    await page.get_by_role("link", name="a fix", exact=True).click()
    await page.get_by_role("link", name="The fix is verified").first.click()
    await expect(page).to_have_url(verification)

    await open_tab(page, "Runs")
    await assert_accessible(page)
    await open_tab(page, "Overview")
    await expect(page.get_by_role("link", name="Preview the app")).to_be_visible()
    await assert_accessible(page)


async def test_a_scenario_is_removed_and_a_run_is_stopped(stack, booted_shop, visit):
    steps = [{"do": "wait", "value": "30"}, {"do": "expect_text", "value": "Tea"}]
    replace_scenarios(stack, booted_shop, {"key": "slow", "steps": steps}, {"key": "spare", "steps": steps})
    page = await visit(stack)
    page.on("dialog", lambda dialog: dialog.accept())
    await page.goto(f"/projects/{booted_shop}/scenarios")
    await page.locator("summary", has_text="spare").click()
    await press(page, "Remove spare", "spare is removed")
    await expect(page.get_by_role("heading", name="1 scenario")).to_be_visible()
    await press(page, "Run all")
    await press(page, "Stop")
    await expect(page.locator("#run .badge")).to_have_text("Did not finish")


async def test_a_maintainer_takes_the_browser_over_while_a_developer_watches(stack, booted_shop, visit):
    path = f"/api/v1/projects/{booted_shop}"
    stack.api.delete(f"{path}/account")
    session = done(stack.api.get(f"{path}/sandbox")).json()["session"]
    driver, watcher = (Person(stack, **{booted_shop: role}) for role in ("maintainer", "developer"))
    page, other = await visit(stack, driver), await visit(stack, watcher)
    page.on("dialog", lambda dialog: dialog.accept())
    for each in (other, page):
        await each.goto(f"/sessions/{session}/browser")
    await assert_accessible(page)
    await press(page, "Start the browser")
    await expect_loaded(other.locator("#picture"))
    await expect(other.get_by_role("button", name="Take over")).to_have_count(0)

    await press(page, "Take over")
    await expect(other.locator("#driver")).to_have_text(f"{driver.name} has control")
    await expect(other.locator("#picture")).to_be_hidden()
    await expect(page.get_by_role("application")).to_be_focused()
    for text in (shop.LOGIN, shop.PASSWORD):
        await page.keyboard.press("Tab")
        await page.keyboard.type(text)
    await page.keyboard.press("Enter")
    address = page.get_by_label("Address")
    await expect(address).to_have_value("/")
    # The last link of the shop's header, in the picture's pixels.
    box = await page.locator("#screen").bounding_box()
    await page.locator("#screen").click(position={"x": box["width"] * 1220 / 1280, "y": box["height"] * 29 / 720})
    await expect(address).to_have_value("/account")
    await assert_accessible(page)
    await address.fill("/cart")
    await address.press("Enter")
    await press(page, "Keep this sign-in", "begin with this sign-in")
    assert done(stack.api.get(f"{path}/account")).json()["state_saved_at"]
    await page.locator("#screen").press("Shift+Escape")
    await expect(page.get_by_role("button", name="Give back")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(other.get_by_label("Address")).to_have_value("/cart")
    await expect(other.locator("#picture")).to_be_visible()

    await press(page, "Stop the browser")
    for each in (page, other):
        await expect(each.get_by_role("heading", name="The browser is not running")).to_be_visible()
    count = await page.locator(".rows > li").count()
    await page.locator(".rows a").first.click()
    await page.wait_for_url("**/recordings/*")
    await press(page, "Delete", "The recording is deleted")
    await expect(page.locator(".rows > li")).to_have_count(count - 1)
