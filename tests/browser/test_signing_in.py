"""The test account, saved sign-ins, and a person who takes over."""

import json

import psycopg
import pytest

from offshift_contracts.problems import Refusal
from offshift_contracts.steps import Step
from tests.browser import lab
from tests.browser.scene import KEY
from tests.harness import wait_until
from tests.projects.team import Person, done
from tests.sandboxes.support import kill_sandbox, printed, sandbox_id

IS_MEMBER = Step(do="navigate", value="/me"), Step(do="expect_text", value="Member")


def everything_stored(stack):
    with psycopg.connect(stack.database_url) as connection:
        tables = (
            "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname IN ('browser', 'projects')"
        )
        rows = [connection.execute(f"SELECT * FROM {name}").fetchall() for [name] in connection.execute(tables)]
    return repr(rows) + repr(stack.logs())


async def test_the_account_signs_in_and_nothing_shows_its_password_its_cookie_or_a_secret(scene):
    stack, project = scene.stack, scene.project
    stack.cli("account", "set", project, lab.LOGIN, "--path", "/in", input=f"{lab.PASSWORD}\r\n", check=True)
    assert "Member, mark none" in await scene.text("navigate", url="/me")
    assert "A sign-in was saved" in stack.cli("account", "show", project, check=True).stdout

    assert "Debug [redacted] [redacted] [redacted]" in await scene.text("navigate", url="/leak")
    assert "log: [redacted] [redacted] [redacted]" in await scene.text("console")
    assert "GET /?[redacted]%20[redacted]%20[redacted]" in await scene.text("network")
    assert "shows a secret" in (await scene.call("screenshot")).text
    leaked = await scene.replay(Step(do="navigate", value="/leak"))
    assert (leaked.passed, leaked.screenshot) == (True, None)

    await scene.text("navigate", url="/mark")
    assert "Member, mark set" in await scene.text("navigate", url="/me")
    other = scene.another()
    assert "Member, mark none" in await other.text("navigate", url="/me")
    done(stack.api.delete(other.path))
    stack.send(other.session, f"tee kept.log < {lab.LOG}")
    stack.wait(other.session)
    # No browser opens the next sandbox, whose files still hold the password.
    kill_sandbox(sandbox_id(stack, other.session))
    stack.until(other.session, lambda view: view["sandbox"] != "ready")
    stack.send(other.session, "sed s/^/restored:/ kept.log")
    stack.wait(other.session)
    transcript = printed(stack, other.session)
    assert "restored:" in transcript and "'password': '[redacted]'" in transcript and lab.PASSWORD not in transcript
    assert lab.PASSWORD not in json.dumps(stack.events(other.session))

    short = stack.cli("account", "set", project, lab.LOGIN, input="admin")
    assert (short.returncode, "under 8 characters" in short.stderr) == (1, True)
    typed = json.dumps({"scenarios": [{"key": "a", "steps": [{"do": "expect_text", "value": lab.PASSWORD}]}]})
    assert "holds one of the project's secrets" in stack.cli("scenario", "import", project, "-", input=typed).stderr

    assert (await scene.replay(Step(do="navigate", value="/out"))).passed
    assert (await scene.replay(*IS_MEMBER)).passed
    assert (await scene.replay(IS_MEMBER[0], Step(do="expect_text", value="Guest"), signed_in=False)).passed

    selectors = {"login_selector": "#who", "password_selector": "#word", "submit_selector": "#next"}
    for change, outcome in [
        ({"path": "/steps", "signed_in_selector": "h1", **selectors}, "signed_in"),
        ({"password": "not-the-password"}, "failed"),
        ({"path": "/away"}, "unsupported"),
    ]:
        scene.set_account(**change)
        assert done(stack.api.post(f"{scene.path}/sign-in")).json()["outcome"] == outcome
    done(stack.api.delete(scene.path))
    stored = everything_stored(stack)
    assert ("/leak" in stored, lab.PASSWORD in stored, KEY in stored) == (True, False, False)


async def test_a_person_takes_over_signs_in_and_saves_that(scene, tmp_path):
    stack, path = scene.stack, scene.path.removeprefix("/api/v1")
    driver, viewer = (Person(stack, **{scene.project: role}) for role in ("maintainer", "viewer"))
    await scene.text("navigate", url="/in")
    seen = wait_until(lambda: (frame := done(viewer.call("GET", f"{path}/frame")).json())["data"] and frame)

    assert done(driver.call("PUT", f"{path}/driver")).json()["driver"] == driver.name
    assert stack.api.put(f"{scene.path}/driver").json()["code"] == "browser_taken_over"
    with pytest.raises(Refusal, match="has taken over"):
        await scene.call("snapshot")
    typed = [("key", "Tab"), ("text", lab.LOGIN), ("key", "Tab"), ("text", lab.PASSWORD)]
    gestures = [{"kind": "click", "x": 30, "y": 18}, *({"kind": kind, "value": value} for kind, value in typed)]
    done(driver.call("POST", f"{path}/gestures", {"gestures": gestures}))
    assert done(driver.call("GET", f"{path}/frame?after={seen['number']}")).json()["data"]
    assert done(viewer.call("GET", f"{path}/frame?wait=0")).json()["data"] is None
    done(driver.call("POST", f"{path}/gestures", {"gestures": [{"kind": "key", "value": "Enter"}]}))
    wait_until(lambda: done(driver.call("GET", f"{path}/frame?wait=0")).json()["url"] == "/")
    done(driver.call("POST", f"{path}/saved-sign-in"))
    done(driver.call("DELETE", f"{path}/driver"))

    assert "Debug [redacted] [redacted]" in await scene.text("navigate", url="/leak")
    assert (await scene.replay(*IS_MEMBER)).passed
    assert [step["step"]["value"] for step in scene.recordings()[0]["steps"]] == ["/in", "/leak"]

    state = tmp_path / "state.json"
    state.write_text(json.dumps({"cookies": [{"name": "mark", "value": "uploaded", "domain": "localhost"}]}))
    stack.cli("account", "import", scene.project, state, check=True)
    assert (await scene.replay(IS_MEMBER[0], Step(do="expect_text", value="Guest, mark uploaded"))).passed
