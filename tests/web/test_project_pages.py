import json

from playwright.async_api import expect

from offshift_cli.demo.script import Run, Say
from offshift_contracts.ids import new_id
from offshift_contracts.projects import ProjectSettings
from offshift_gateway.web.projects.fields import changes_between, texts_of
from tests.projects.team import Person, add_project, done
from tests.web.axe import assert_accessible
from tests.web.visiting import MARKUP, signed_in_client

SECRET = "made-up-91c4be07a3f5"
SCENARIOS = "scenarios:\n- key: one\n  steps:\n  - {do: expect_text, value: Hello}\n"


async def press(page, name, notice=None):
    await page.get_by_role("button", name=name, exact=True).click()
    if notice:
        await expect(page.locator("#notice")).to_contain_text(notice)


async def open_tab(page, name):
    await page.locator(".tabs").get_by_role("link", name=name).click()
    await expect(page.locator(".tabs [aria-current]")).to_have_text(name)
    await page.wait_for_load_state()


def test_every_setting_comes_back_from_its_text():
    boot = {"setup": "  a\n\nb\n", "port": 3000, "allowed_hosts": ["a.example", "b.example"], "instructions": "é"}
    boot |= {"companions": [{"name": "redis"}], "mcp_servers": {"docs": {"command": ["x", "y z"]}}}
    settings = ProjectSettings(repository="/r", agent="codex", workflow_changes=True, approved_refs=["x"], boot=boot)
    texts = texts_of(settings)
    changes = changes_between(texts_of(ProjectSettings(repository="/other")), texts)
    assert ProjectSettings.model_validate(changes) == settings
    assert changes_between(texts, texts | {"setup": " \n", "agent": ""}) == {"agent": None, "boot": {"setup": None}}


async def test_an_admin_sets_a_project_up(stack, make_repository, visit):
    page, name, person = await visit(stack), f"p{new_id()}", Person(stack)
    page.on("dialog", lambda dialog: dialog.accept())

    def project():
        return done(stack.api.get(f"/api/v1/projects/{name}")).json()

    await page.goto("/projects")
    await page.get_by_label("Repository").fill(str(make_repository()))
    await page.get_by_label("Name").fill(name)
    await assert_accessible(page)
    await press(page, "Add project")
    await expect(page.get_by_role("heading", name="Not booted yet")).to_be_visible()
    await assert_accessible(page)

    await open_tab(page, "Settings")
    elsewhere = {"settings": {"boot": {"allowed_hosts": ["set-meanwhile.example"]}}}
    done(stack.api.patch(f"/api/v1/projects/{name}", json=elsewhere))
    await page.get_by_label("Setup script").fill(f"echo '{MARKUP}'\necho '</textarea>'\n")
    await page.get_by_label("Companions").fill("[oops")
    await press(page, "Save settings")
    await expect(page.get_by_role("alert")).to_contain_text("companions is not JSON")
    await page.get_by_label("Companions").fill("")
    await page.get_by_label("Publish changes to").check()
    await press(page, "Save settings", "saved")
    settings = project()["settings"]
    assert settings["boot"]["setup"] == f"echo '{MARKUP}'\necho '</textarea>'\n"
    assert (settings["boot"]["allowed_hosts"], settings["workflow_changes"]) == (["set-meanwhile.example"], True)
    await expect(page.get_by_label("Setup script")).to_have_value(settings["boot"]["setup"])
    await assert_accessible(page)
    await page.goto(f"/projects/{name}/plan")
    await expect(page.locator("main")).to_contain_text(MARKUP)
    await assert_accessible(page)

    await open_tab(page, "Secrets")
    for kind, key, value, notice in (
        ("Secret", "API_KEY", SECRET, "API_KEY is set."),
        ("Secret", "PIN", "12", "cannot be masked"),
        ("Variable", "GREETING", f"{MARKUP}\n", "GREETING is set."),
    ):
        await page.get_by_label(f"{kind}'s name").fill(key)
        await page.get_by_label(f"{kind}'s value").fill(value)
        await press(page, f"Set {kind.lower()}", notice)
    await expect(page.locator("main")).to_contain_text(MARKUP)
    assert SECRET not in await page.content()
    await assert_accessible(page)
    await press(page, "Remove PIN", "PIN is removed")
    assert {each["name"]: each["value"] for each in project()["values"]} == {"API_KEY": None, "GREETING": MARKUP}

    await open_tab(page, "Members")
    await page.get_by_label("Person").fill(person.name)
    await press(page, "Add member", "is now a developer")
    await page.get_by_label(f"Role of {person.name}").select_option("viewer")
    await press(page, f"Change {person.name}", "is now a viewer")
    assert project()["members"] == {person.name: "viewer"}
    await assert_accessible(page)

    await open_tab(page, "Usage")
    await page.get_by_label("Limit").fill("2500000")
    await press(page, "Set quota", "The quota is set")
    await expect(page.locator(".reading").filter(has_text="Model tokens").first).to_contain_text("0 of 2,500,000")
    await page.get_by_role("combobox", name="For").select_option(person.name)
    await page.get_by_label("Limit").fill("0")
    await page.get_by_label("Period").select_option("day")
    await press(page, "Set quota")
    await expect(page.get_by_role("row", name=person.name)).to_contain_text("0 of 0 a day")
    await assert_accessible(page)
    await press(page, "Remove the quota on model tokens", "The quota is removed")
    await expect(page.get_by_role("progressbar")).to_have_count(0)

    await open_tab(page, "Test account")
    state = json.dumps({"cookies": [{"name": "id", "value": SECRET, "domain": "localhost"}]})
    file = {"name": "state.json", "mimeType": "application/json", "buffer": f"\ufeff{state}\r\n".encode()}
    await page.get_by_label("Storage state").set_input_files(file)
    await expect(page.locator("[name=state]")).not_to_have_value("")
    await press(page, "Upload", "The sign-in is saved")
    await press(page, "Remove", "The account is removed")

    await open_tab(page, "Members")
    await press(page, f"Remove {person.name}", "no longer a member")
    await open_tab(page, "Settings")
    await page.get_by_label("Type its name").fill("another")
    await press(page, "Delete project")
    await expect(page.get_by_role("alert")).to_have_text(f"Type {name} to delete it.")
    await page.get_by_label("Type its name").fill(name)
    await press(page, "Delete project", "is deleted")
    assert stack.api.get(f"/api/v1/projects/{name}").status_code == 404


async def test_a_failed_boot_is_helped_and_its_fix_accepted_and_installed(stack, model, make_repository, visit):
    repository = make_repository({".offshift/setup.sh": f"echo '{MARKUP}'\ntest -e mended\n"})
    name = add_project(stack, repository, agent="claude")
    page = await visit(stack, Person(stack, **{name: "maintainer"}))
    state = page.locator("#sandbox .badge").first

    await page.goto(f"/projects/{name}")
    await press(page, "Boot")
    # The automatic help has no script, and so changes nothing.
    hint = page.get_by_label("A hint for the helper")
    await expect(hint).to_be_visible()
    await expect(page.locator(".boot-log")).to_contain_text(MARKUP)
    await assert_accessible(page)
    await hint.fill(model.script(Run("touch mended"), Say("Mended.")))
    await press(page, "Ask for help")
    await expect(state).to_have_text("Ready")
    await assert_accessible(page)
    await press(page, "Accept the fix")
    await expect(page.locator("#sandbox")).to_contain_text("It is accepted.")
    await press(page, "Publish the install change")
    await expect(page.locator("#sandbox")).to_contain_text("The install change is on offshift/")
    await press(page, "Stop")
    await expect(state).to_have_text("Stopped")


def test_a_viewer_is_shown_no_control_and_each_form_is_refused(stack, make_repository):
    name = add_project(stack, make_repository(), {"API_KEY": SECRET})
    done(stack.api.post(f"/api/v1/projects/{name}/scenario-file", json={"yaml": SCENARIOS}))
    session, home = stack.start(name, "true"), f"/projects/{name}"
    viewer, stranger = (signed_in_client(stack, Person(stack, **roles)) for roles in ({name: "viewer"}, {}))
    tabs = (
        "",
        "/plan",
        "/settings",
        "/secrets",
        "/account",
        "/members",
        "/usage",
        "/explorations",
        "/scenarios",
        "/runs",
    )
    for path in (*(home + tab for tab in tabs), f"/sessions/{session}/browser", f"/sessions/{session}/timeline"):
        shown = done(viewer.get(path)).text.partition("<main")[2]
        assert shown.replace("<button>Show</button>", "").count("<button") == 0, path
        assert stranger.get(path).status_code == 404, path

    forms = {
        "/projects": {"name": "another", "repository": "/nowhere"},
        f"{home}/settings": {"shown": '{"model": ""}', "model": "other"},
        f"{home}/delete": {"name": name},
        f"{home}/secrets/secret": {"name": "A", "value": SECRET},
        f"{home}/secrets/variable": {"name": "A", "value": "b"},
        f"{home}/secrets/secret/API_KEY/remove": {},
        f"{home}/members": {"user": "admin", "role": "viewer"},
        f"{home}/usage": {"meter": "tokens", "limit": "1", "per": "day"},
        f"{home}/account": {"login": "a", "password": "b"},
        f"{home}/account/state": {"state": '{"cookies": []}'},
        f"{home}/account/remove": {},
        **{f"{home}/sandbox/{action}": {"fix": "x"} for action in ("boot", "stop", "help", "accept", "install")},
        f"{home}/explorations": {},
        f"{home}/explorations/x/stop": {},
        f"{home}/explorations/x/review": {"candidates": "1", "verdict": "accepted"},
        f"{home}/explorations/x/candidates/1": {"key": "a", "steps": '{"do": "expect_text", "value": "a"}'},
        f"{home}/scenarios": {"yaml": SCENARIOS},
        f"{home}/scenarios/one/remove": {},
        **{f"{home}/runs{action}": {} for action in ("", "/x/stop", "/x/fix")},
        **{f"/sessions/{session}/{action}": {} for action in ("browser/start", "browser/stop", "erase")},
    }
    assert {path: viewer.post(path, data=form).status_code for path, form in forms.items()} == dict.fromkeys(forms, 403)
    assert viewer.put(f"/calls/sessions/{session}/browser/driver").status_code == 403
