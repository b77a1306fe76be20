"""An agent's tools, what is recorded of them, and replaying that."""

import asyncio
import base64
import json

import pytest
from playwright.async_api import async_playwright

from offshift_browser.settings import BrowserSettings
from offshift_contracts import browser
from offshift_contracts.ids import new_id
from offshift_contracts.steps import Step
from tests.browser.scene import booted_lab, ref_of
from tests.projects.team import Person, done

JPEG = b"\xff\xd8"


@pytest.fixture(scope="module")
def lab(stack, lab_repository):
    """These tests share a sandbox, and a browser where they find one."""
    with booted_lab(stack, lab_repository) as lab:
        yield lab


async def width_when_played(video):
    play = """async source => {
        const video = Object.assign(document.createElement("video"), {src: source, muted: true});
        await video.play();
        return video.videoWidth;
    }"""
    async with async_playwright() as playwright:
        page = await (await playwright.chromium.launch(executable_path=BrowserSettings().find_chromium())).new_page()
        return await page.evaluate(play, f"data:video/mp4;base64,{base64.b64encode(video).decode()}")


async def test_what_an_agent_does_by_refs_is_recorded_as_steps_that_replay(scene, tmp_path):
    done(scene.stack.api.delete(scene.path))
    earlier = len(scene.recordings())
    page = await scene.text("click", ref=ref_of(await scene.text("snapshot"), 'link "Controls"'))
    page = await scene.text("click", ref=ref_of(page, 'button "Pick"', 1))
    await scene.text("verify_text", value="second")
    page = await scene.text("click", ref=ref_of(page, 'button "Inside"'))
    await scene.text("verify_text", value="inner")
    assert "A dialog was accepted: Sure?" in await scene.text("click", text="Ask")
    assert "Late error" in await scene.text("click", role="button", name="Fetch")
    await scene.text("select", label="Size", value="Large")
    await scene.text("check", label="Gift")
    await scene.text("type", label="PIN", value="my-own-pin")
    await scene.text("type", label="Town", value="Zürich", submit=True)
    await scene.text("verify_url", value="/sent?town=Zürich&hall=&size=Large&gift=on")
    assert "200 GET /slow" in await scene.text("network")
    [picture] = (await scene.call("screenshot")).images
    assert base64.b64decode(picture.data).startswith(JPEG)

    assert scene.stack.cli("browser", "stop", scene.session, check=True).stdout == "Stopped: admin stopped it.\n"
    [recording] = scene.recordings()[earlier:]
    steps = [Step(**each["step"]) for each in recording["steps"]]
    assert [step.plain() for step in steps[:4]] == [
        {"do": "click", "role": "link", "name": "Controls"},
        {"do": "click", "role": "button", "name": "Pick", "nth": 2},
        {"do": "expect_text", "value": "second"},
        {"do": "click", "role": "button", "name": "Inside", "frame": "html > body > iframe"},
    ]
    assert "my-own-pin" not in json.dumps(recording)

    scene.stack.cli("browser", "save", recording["recording"], tmp_path / "saved", check=True)
    assert [each.read_bytes()[:2] for each in (tmp_path / "saved").glob("*.jpg")] == [JPEG] * len(steps)
    video, path = (tmp_path / "saved/video.mp4").read_bytes(), f"/api/v1/artifacts/{recording['video']}"
    assert await width_when_played(video) == 1280
    for wanted, status, part in [("4-11", 206, video[4:12]), ("-9", 206, video[-9:]), ("0-1,5-6", 200, video)]:
        answer = scene.stack.api.get(path, headers={"Range": f"bytes={wanted}"})
        assert (answer.status_code, answer.headers["Content-Type"], answer.content) == (status, "video/mp4", part)
    assert scene.stack.api.get(path, headers={"Range": f"bytes={len(video)}-"}).status_code == 416

    await scene.ask(browser.StartBrowser, start=new_id())
    too_soon = [steps[0], Step(do="click", text="Fetch"), Step(do="expect_no_text", value="Late error")]
    unclear = [steps[0], Step(do="click", text="Pick")]
    passed, failed, refused = await asyncio.gather(*(scene.replay(*each) for each in (steps, too_soon, unclear)))
    assert (passed.passed, passed.reason) == (True, None)
    assert (failed.passed, failed.failed_step, failed.reason) == (False, 3, 'the text "Late error" is on the page')
    assert refused.reason.startswith('2 elements fit text "Pick"')
    assert scene.get(f"/artifacts/{failed.screenshot}").content.startswith(JPEG)
    for way, reason in [
        (Step(do="click", text="Dead"), "the page did not load"),
        (Step(do="navigate", value="/broken"), "the page answered 500"),
    ]:
        assert (await scene.replay(steps[0], way, Step(do="expect_no_text", value="Sorry"))).reason == reason

    outsider, viewer = Person(scene.stack), Person(scene.stack, **{scene.project: "viewer"})
    path = f"/recordings/{failed.recording}"
    tries = [("GET", path), ("GET", f"/artifacts/{failed.screenshot}"), ("DELETE", path)]
    assert [outsider.call(*each).status_code for each in tries] == [404, 404, 404]
    assert [viewer.call(*each).status_code for each in tries] == [200, 200, 403]
    scene.stack.cli("browser", "delete", failed.recording, check=True)
    assert [viewer.call(*each).status_code for each in tries] == [404, 404, 404]


async def test_a_window_reaches_its_sandbox_and_nothing_of_the_host(scene):
    await scene.ask(browser.StartBrowser, start=new_id())

    async def drive(tool, call=None, **arguments):
        fields = {"tool": f"browser_{tool}", "arguments": arguments, "own_origin": True}
        return await scene.ask(browser.DriveBrowser, window="walk", call=call or new_id(), **fields)

    first = await drive("navigate", "same", url="/controls")
    assert await drive("navigate", "same", url="/controls") == first
    for driven in (await drive("click", text="Away"), await drive("navigate", url="http://localhost:8001/")):
        assert (driven.steps[0].error, driven.url) == ("http://localhost:8001/ is outside the app", "/controls")
    assert (await drive("click", text="File")).url == "/controls"
    assert (await drive("click_at", x=1, y=1)).reply.images
    artifact = (await drive("pdf")).reply.text.rpartition("/")[2]
    assert (await drive("click", text="New tab")).url == "/"
    assert "take a new snapshot" in (await drive("click", ref="e999")).reply.text
    assert "name the element" in (await drive("click")).reply.text
    await scene.ask(browser.CloseWindow, window="walk")
    assert scene.get(f"/artifacts/{artifact}").content.startswith(b"%PDF")

    for address in ("file:///etc/passwd", "chrome://version", "view-source:http://localhost:8000/"):
        assert "an address is a path" in (await scene.call("navigate", url=address)).text
    assert not await scene.reaches_the_host()
    # Chromium's own requests to its maker would show as refused hosts.
    assert scene.stack.events(scene.session, "host_refused") == []


async def test_typed_text_is_hidden_in_recorded_pictures_and_not_from_the_agent(scene):
    await scene.ask(browser.StartBrowser, start=new_id())

    async def recorded(text):
        replayed = await scene.replay(Step(do="navigate", value="/field"), Step(do="type", label="Note", value=text))
        return scene.get(f"/artifacts/{replayed.screenshot}").content

    async def seen(text):
        await scene.text("type", label="Note", value=text)
        return (await scene.call("screenshot")).images

    one, other, longer = await asyncio.gather(recorded("abcd"), recorded("wxyz"), recorded("abcdefg"))
    assert one == other != longer
    await scene.text("navigate", url="/field")
    assert await seen("abcd") != await seen("wxyz")
