import json

from playwright.async_api import expect

from tests.projects.team import Person, add_project
from tests.web.axe import assert_accessible
from tests.web.test_project_pages import press
from tests.web.visiting import MARKUP, signed_in_client

PASTED = "pasted"


async def test_a_session_is_read_at_any_position_and_erased(stack, make_repository, visit, tmp_path):
    project = add_project(stack, make_repository())
    session = stack.start(project, f"echo {PASTED} '{MARKUP}' > file")
    stack.wait(session)
    person = Person(stack, **{project: "maintainer"})
    page, admin = await visit(stack, person), await visit(stack)
    then = page.get_by_role("region", name="After event")

    await page.goto(f"/sessions/{session}/timeline")
    await expect(then).to_contain_text("1 file, +1")
    await expect(page.get_by_text("Erase this session")).to_have_count(0)
    await page.get_by_role("link", name="Prompt queued").click()
    await expect(page.locator("[aria-current=true]")).to_contain_text("admin")
    await expect(then).to_contain_text("0 files")
    await expect(then.get_by_role("list")).to_contain_text(f"{PASTED} '{MARKUP[:40]}")
    [queued] = stack.events(session, "prompt_queued")
    state = json.loads(await page.locator("#state").text_content())
    assert (state["position"], state["prompts"][0]["stage"]) == (queued["position"], "queued")
    export = tmp_path / "export.jsonl"
    export.write_text(stack.cli("audit", "export", session, check=True).stdout)
    replayed = stack.cli("audit", "replay", str(export), "--log", session, "--at", str(state["position"]), check=True)
    assert json.loads(replayed.stdout) == state
    await assert_accessible(page)

    admin.on("dialog", lambda dialog: dialog.accept())
    await admin.goto(page.url)
    await admin.get_by_text("Erase this session").click()
    await admin.get_by_label("Reason").fill("a password")
    await assert_accessible(admin)
    await press(admin, "Erase", "The content is erased")
    await expect(admin.get_by_role("link", name="Content erased")).to_be_visible()
    await page.reload()
    await expect(page.locator("[aria-current=true]")).to_contain_text("Erased")
    assert PASTED not in await page.content()


def test_only_the_chosen_positions_are_erased(stack, make_repository):
    session = stack.start(make_repository(), "echo $((6 * 7))first")
    stack.send(session, "echo $((6 * 7))second")
    stack.wait(session)
    [chosen] = [each["position"] for each in stack.events(session, "output") if "42first" in each["data"]["text"]]
    with signed_in_client(stack) as client:
        assert client.post(f"/sessions/{session}/erase", data={"positions": f" {chosen}, "}).status_code == 303
        shown = client.get(f"/sessions/{session}").text
    assert ("42first" in shown, "42second" in shown) == (False, True)
