import re

from playwright.async_api import expect

from offshift_cli.demo.script import Call, EndTurn, Run, Say
from tests.projects.team import Person, add_project, done
from tests.web.axe import assert_accessible
from tests.web.visiting import MARKUP, signed_in_client

SECRET = "made-up-5e1f07b2d6c9"


async def send(page, text):
    await page.get_by_label("Follow-up").fill(text)
    await page.keyboard.press("Control+Enter")
    await expect(page.get_by_label("Follow-up")).to_have_value("")


async def test_two_people_share_a_session_from_its_start_to_a_reviewed_publish(stack, make_repository, visit):
    repository = make_repository({"kept.py": "def one():\n    return 1\n", "old name": "same\n" * 9})
    project = add_project(stack, repository)
    first, second = (Person(stack, **{project: "developer"}) for _ in range(2))
    page, other = await visit(stack, first), await visit(stack, second)
    odd = '<img src=x id=injected> é\n"name"'

    await page.goto("/")
    await assert_accessible(page)
    await page.get_by_role("link", name="Start the first one").click()
    await assert_accessible(page)
    script = f"echo '{MARKUP}' | tee '{odd}'\nsed -i s/1/2/ kept.py\ngit mv 'old name' 'new name'\ntouch left-out\n"
    await page.get_by_label("What should change?").fill("  ")
    await page.get_by_label("Publish after each prompt").uncheck()
    await page.get_by_label("Start from").fill("main")
    await page.get_by_role("button", name="Start session").click()
    await expect(page.get_by_role("alert")).to_have_text("The prompt is empty.")
    await expect(page.get_by_label("Start from")).to_have_value("main")
    await page.get_by_label("What should change?").fill(script)
    await page.get_by_role("button", name="Start session").click()
    await expect(page.locator(".output")).to_have_text(MARKUP)
    await expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
    await expect(page.locator("#entries")).to_contain_text("Boot step: checkout")
    session = page.url.rpartition("/")[2]

    await other.goto("/?q=ONERROR+injected")
    await other.get_by_role("link", name=MARKUP).click()
    await other.get_by_label("Follow-up").fill("half typed")
    await send(page, "echo running; sleep 600")
    await expect(other.locator(".output").last).to_have_text("running")
    await expect(other.get_by_label("Follow-up")).to_have_value("half typed")
    await send(other, "echo never")
    await send(other, "echo queued")
    queue = page.get_by_role("region", name="Queue").get_by_role("listitem")
    await expect(queue).to_contain_text([f"echo never{second.name}", "echo queued"])
    await assert_accessible(page)
    await queue.first.get_by_role("button", name="Withdraw").click()
    await expect(queue).to_have_count(1)
    await other.get_by_role("button", name="Stop").click()
    for each in (page, other):
        await expect(each.locator(".output")).to_have_text([MARKUP, "running", "queued"])
        await expect(each.locator("#entries")).to_contain_text(f"{second.name} asked to stop")
        await expect(each.get_by_role("complementary")).to_contain_text(f"{first.name}, {second.name}")
        await expect(each.locator("#title .badge")).to_have_text("Done")

    await page.get_by_role("link", name="Changes (4)").click()
    await expect(page.locator(".diff .good").filter(has=page.locator(".keyword"))).to_contain_text("return 2")
    await expect(page.locator(".file").first).to_contain_text(odd.replace("\n", "<U+000A>"))
    await expect(page.locator(".file").first).to_contain_text(MARKUP)
    await assert_accessible(page)
    await page.get_by_label("Publish left-out").uncheck()
    await page.get_by_role("button", name="Publish 3 files").click()
    await expect(other.locator("#entries")).to_contain_text(f"{first.name} asked to publish 3 files")
    await expect(other.locator(".published")).to_be_visible()
    pushed = repository.git("ls-tree", "-z", "--name-only", stack.show(session)["branch"])
    assert set(pushed.split("\0")) - {""} == {odd, "kept.py", "new name"}

    done(stack.api.delete(f"/api/v1/projects/{project}/members/{second.name}"))
    await expect(other.get_by_role("heading", name="Not found")).to_be_visible()
    await assert_accessible(other)


async def test_an_agents_work_is_folded_and_its_questions_are_answered(stack, make_repository, model, visit):
    project = add_project(stack, make_repository(), agent="claude")
    developer, viewer = Person(stack, **{project: "developer"}), Person(stack, **{project: "viewer"})
    questions = [
        {"name": "size", "kind": "choice", "text": f"Which? {MARKUP}", "choices": ["small", f"large {MARKUP}"]},
        {"name": "sure", "kind": "confirm", "text": "Go on?"},
        {"name": "why", "kind": "text", "text": "Why?"},
        {"name": "TOKEN", "kind": "secret", "text": "The token?"},
    ]
    words = f"**Bold** {MARKUP} [run](javascript:alert(1)) ![picture](/x)\n\n| a |\n|--:|\n| 1 |"
    aside = model.script(Run("echo aside"), Say("Found it."))
    marker = model.script(
        *(Call("Agent", {"description": "Look around", "prompt": aside}), Say(words), Run("false")),
        *(Call("ask", {"questions": questions}), Say("I have asked."), EndTurn()),
        *(Run('printf %s "$TOKEN" | wc -c'), Say("Thanks.")),
    )
    page, watching = await visit(stack, developer), await visit(stack, viewer)
    session = stack.start(project, marker, agent="claude")
    await page.goto(f"/sessions/{session}")
    await expect(page.get_by_label("Question TOKEN")).to_be_visible()
    stack.wait(stack.start(project, "true"))

    await watching.goto("/")
    await expect(watching.get_by_role("region", name="Latest").get_by_role("listitem")).to_have_count(2)
    await watching.get_by_role("link", name=marker).click()
    await expect(watching.get_by_label("Question why")).to_contain_text("A developer of this project can answer")
    assert await watching.locator("main :is(textarea, form button)").count() == 0
    # One page was built by the stream, and the other at once.
    for each in (page, watching):
        outer = each.locator("#entries > .tool_call").first
        await expect(outer.locator(".tool_call")).to_be_hidden()
        await outer.locator("summary").first.press("Enter")
        await outer.locator(".tool_call summary", has_text="echo aside").click()
        await expect(outer.locator(".tool_call .tool_result pre")).to_have_text("aside")
        await expect(each.locator("#entries > .tool_call", has_text="false").get_by_text("Failed")).to_be_visible()
        said = each.locator("#entries > .text", has_text=MARKUP)
        await expect(said.locator("strong")).to_have_text("Bold")
        assert await said.locator("img, script, [href^=javascript]").count() == 0
    await assert_accessible(page)

    await page.goto("/")
    await expect(page.get_by_role("listitem")).to_contain_text(["Needs an answer", "Done"])
    await assert_accessible(page)
    await page.get_by_role("region", name="Needs me").get_by_role("link").click()
    await page.get_by_label("Question TOKEN").get_by_role("textbox").fill(SECRET)
    await page.get_by_label("large").check()
    for name, button in (("size", "Answer"), ("sure", "Yes"), ("why", "Decline"), ("TOKEN", "Answer")):
        await page.get_by_label(f"Question {name}").get_by_role("button", name=button).click()
        await expect(page.get_by_label(f"Question {name}")).to_have_count(0)
    await expect(watching.locator(".input_answered")).to_contain_text(
        [f"{developer.name} answered size: large {MARKUP}", "sure: yes", "declined why", "gave the secret TOKEN"]
    )
    await expect(watching.locator(".tool_result pre").last).to_have_text(str(len(SECRET)))
    usage = stack.wait(session)["usage"]
    await expect(watching.get_by_role("complementary")).to_contain_text(f"Out{usage['output_tokens']:,}")
    assert SECRET not in await page.content() + await watching.content() + str(stack.events(session))

    done(stack.api.post(f"/api/v1/sessions/{session}/erase", json={"reason": "asked for"}))
    await expect(watching.get_by_text("What the agent did here was erased.").first).to_be_visible()
    assert "Bold" not in await watching.content()
    with signed_in_client(stack, viewer) as client:
        assert "No session matches" in client.get("/", params={"q": marker}).text


async def test_a_failed_session_says_why_and_what_to_do(stack, make_repository, visit):
    repository = make_repository({".offshift/setup.sh": f"echo '{MARKUP}'; exit 3\n"})
    session = stack.start(repository, "true")
    page = await visit(stack)
    await page.goto(f"/sessions/{session}")
    await expect(page.locator("#entries > .error_reported")).to_contain_text("setup_failed")
    await expect(page.locator("#entries > .output")).to_contain_text(MARKUP)
    failure = page.get_by_role("region", name="This session failed")
    await expect(failure).to_contain_text(re.compile(r"3.*Next: Read the boot's output", re.DOTALL))
    await assert_accessible(page)
    await page.set_viewport_size({"width": 375, "height": 700})
    await page.get_by_role("button", name="Details").click()
    await expect(page.get_by_role("complementary")).to_contain_text("SandboxFailed")


async def test_a_maintainer_allows_a_refused_host_and_opens_the_preview(stack, make_repository, visit):
    boot = {"start": "python3 -m http.server 8123", "port": 8123, "allowed_hosts": ["kept.example"]}
    project = add_project(stack, make_repository({"index.html": "<h1>The app</h1>"}), boot=boot)
    maintainer, developer = Person(stack, **{project: "maintainer"}), Person(stack, **{project: "developer"})
    # The broker refuses it by its name, before any look-up.
    session = stack.start(project, "git ls-remote https://refused.invalid/x.git || true")
    stack.wait(session)
    with signed_in_client(stack, developer) as client:
        assert "Allow in" not in client.get(f"/sessions/{session}").text
        assert client.post(f"/sessions/{session}/hosts", data={"host": "refused.invalid"}).status_code == 403
    with signed_in_client(stack, maintainer) as client:
        assert client.post(f"/sessions/{session}/hosts", data={"host": "*"}).status_code == 422

    page = await visit(stack, maintainer)
    await page.goto(f"/sessions/{session}")
    await page.get_by_role("button", name=f"Allow in {project}").click()
    await expect(page.get_by_text("Allowed now")).to_be_visible()
    settings = done(stack.api.get(f"/api/v1/projects/{project}")).json()["settings"]["boot"]
    assert (settings["allowed_hosts"], settings["port"]) == (["kept.example", "refused.invalid"], 8123)

    async with page.context.expect_page() as opened:
        await page.get_by_role("link", name="Preview the app").click()
    preview = await opened.value
    await expect(preview.get_by_role("heading")).to_have_text("The app")
    assert not preview.url.startswith(stack.url)


def test_the_list_is_searched_filtered_and_paged_within_a_persons_projects(stack, make_repository):
    repository = make_repository()
    project, foreign = add_project(stack, repository), add_project(stack, repository)
    person = Person(stack, **{project: "developer"})
    failed, finished = stack.start(project, "exit 1 # STRASSE 100%"), stack.start(project, "true # plain")
    hidden = stack.start(foreign, "true # plain")
    with signed_in_client(stack, person) as client:
        form = {"target": project, "prompt": "true", "once": "a"}
        [own] = {client.post("/sessions", data=form).headers["location"].rpartition("/")[2] for _ in range(2)}
        for session in (failed, finished, own):
            stack.wait(session)

        def found(**query):
            return re.findall(r'href="/sessions/(\w{16})"', done(client.get("/", params=query)).text)

        assert found() == found(project=project) == [own, finished, failed]
        assert found(q="straße") == found(q="%") == found(state="failed") == found(after=finished) == [failed]
        assert found(q=f"plain {project}", state="finished") == [finished]
        assert found(by="me") == [own]
        assert found(project=foreign) == found(after=hidden) == found(q="\0x_") == found(state="active") == []
        reads = ("", "/live", "/earlier?before=9", "/events/1", "/changes", "/changes.patch", "/preview")
        assert {client.get(f"/sessions/{hidden}{path}").status_code for path in reads} == {404}
