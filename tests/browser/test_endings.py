"""However a browser ends, no process is left, its recording is complete, and its minutes stop."""

import asyncio
import os
import signal
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import psycopg
import pytest

from offshift_browser import life
from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_cli.stack.serving import start_of
from offshift_contracts import browser, subjects
from offshift_contracts.ids import new_id
from offshift_contracts.problems import Refusal
from offshift_contracts.steps import Step
from tests.broker.company import SERVER
from tests.browser.processes import are_gone, browser_processes, first_with
from tests.browser.scene import booted_lab, scene_on
from tests.harness import eventually, wait_until
from tests.projects.team import done

CHROMIUM = b"--remote-debugging-pipe"


@pytest.fixture
def outside():
    """A server that is not in the sandbox. It answers each request with 501 and its method."""
    with HTTPServer((SERVER, 0), BaseHTTPRequestHandler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"{SERVER}:{server.server_port}"
        server.shutdown()


async def test_each_ending_leaves_nothing_behind_and_an_allowed_host_is_reached(make_stack, lab_repository, outside):
    stack = make_stack(recording_bytes=100_000, private_hosts=outside)
    assert browser_processes(stack.pid("browser")) == {}

    async def ends(scene, end, reason):
        await scene.text("navigate", url="/controls")
        wait_until(lambda: (steps := scene.recordings()[-1]["steps"]) and steps[0]["screenshot"])
        processes = browser_processes(stack.pid("browser"))
        assert any(b"--type=renderer" in command for command in processes.values())
        await end(processes)
        wait_until(lambda: are_gone(processes))
        assert wait_until(lambda: scene.view()["stopped_because"]) == reason
        assert scene.get(f"/artifacts/{scene.recordings()[-1]['video']}").content[4:8] == b"ftyp"

    def kill(marker):
        async def end(processes):
            os.kill(first_with(processes, marker), signal.SIGKILL)

        return end

    async def kill_the_service(processes):
        stack.kill("browser")
        stack.wait_healthy()

    async def stop_during_a_replay(processes):
        async def is_capped():
            await scene.text("navigate", url="/controls")
            return scene.recordings()[0]["capped"]

        await eventually(is_capped)
        replay = asyncio.create_task(scene.replay(Step(do="wait", value="30")))
        await eventually(lambda: any(each["title"] == "A replay" and each["size"] for each in scene.recordings()))
        done(stack.api.delete(scene.path))
        with pytest.raises(Refusal, match="the browser has stopped: admin stopped it"):
            await replay
        assert 50_000 < scene.recordings()[0]["size"] <= 100_000

    async def release_the_sandbox(processes):
        assert "Status: 403" in await scene.text("navigate", url=f"http://{outside}/")
        stack.cli("project", "set", scene.project, "--allowed-host", outside, check=True)
        assert "Unsupported method" in await scene.text("navigate", url=f"http://{outside}/")
        done(stack.api.post(f"/api/v1/projects/{scene.project}/sandbox/stop"))

    with booted_lab(stack, lab_repository) as lab:
        async with scene_on(stack, *lab) as scene:
            await ends(scene, stop_during_a_replay, "admin stopped it")
            await ends(scene, kill(CHROMIUM), "it crashed")
            await ends(scene, kill(b"run-driver"), "it crashed")
            scene.set_account()
            done(stack.api.post("/api/v1/master-key/rotate"))
            await ends(scene, kill_the_service, "the browser service stopped")
            stack.cli("account", "check", scene.project, check=True)
            await ends(scene, release_the_sandbox, "its sandbox is gone")
            assert scene.minutes() == 6
            assert stack.api.put(scene.path).json()["code"] == "sandbox_not_ready"

    def rows_left():
        with psycopg.connect(stack.database_url) as connection:
            tables = ("projects.test_accounts", "browser.artifacts", "browser.steps")
            return [connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]

    wait_until(lambda: rows_left() == [0, 0, 0])


async def test_a_replica_without_bubblewrap_serves_what_the_other_is_asked_until_the_quota_ends(scene, monkeypatch):
    stack, quota = scene.stack, f"/api/v1/quotas/project/{scene.project}/browser_minutes"
    monkeypatch.setenv("OFFSHIFT_DATABASE_URL", stack.database_url)
    monkeypatch.setattr("offshift_browser.running.chromium.jail", tuple)
    monkeypatch.setattr("offshift_browser.browsers.REPLICA", "second")

    async def start_there(start):
        request = browser.StartBrowser(person="admin", session=scene.session, start=start)
        return await scene.buses["evaluations"].ask(request, to=subjects.replica("browser", "second"), patience=90)

    async def stopped_because():
        return (await scene.ask(browser.GetBrowser)).stopped_because

    monkeypatch.setattr(life, "CHECK_SECONDS", 0.3)
    async with connected("browser", Settings(nats_url=stack.nats_url)) as replica:
        await start_of("browser")(replica)
        assert (await start_there("one")).started_now
        again = [await scene.ask(browser.StartBrowser, start=start) for start in ("two", "one") * 3]
        assert [view.started_now for view in again] == [False, True] * 3
        replays = await asyncio.gather(*(scene.replay(Step(do="expect_text", value="Lab")) for _ in range(2)))
        assert [each.passed for each in replays] == [True, True]
        assert not await scene.reaches_the_host()

        async def drive(url):
            fields = {"call": new_id(), "tool": "browser_navigate", "arguments": {"url": url}}
            return (await scene.ask(browser.DriveBrowser, window="walk", **fields)).reply.text

        async def hangs():
            return "stopped responding" in await drive("/hang")

        with monkeypatch.context() as impatient:
            impatient.setattr("offshift_browser.running.calls.CALL_SECONDS", 1)
            await eventually(hangs)
        assert 'heading "Lab"' in await drive("/")

        async def is_given_back():
            return not (await scene.ask(browser.GetBrowser)).driver

        assert done(await asyncio.to_thread(stack.api.put, f"{scene.path}/driver")).json()["driver"] == "admin"
        monkeypatch.setattr("offshift_browser.running.driving.LAPSE_SECONDS", 0)
        await eventually(is_given_back)
        assert "A person used the browser meanwhile." in await drive("/")
        assert (await scene.ask(browser.StopBrowser, start="one")).running
        assert not (await scene.ask(browser.StopBrowser, start="two")).running
        assert browser_processes(os.getpid()) == {}

        with monkeypatch.context() as impatient:
            await start_there("frozen")
            impatient.setattr("offshift_browser.running.windows.FROZEN_SECONDS", 0.2)
            impatient.setattr("offshift_browser.running.chromium.CLOSE_SECONDS", 0.2)
            processes = browser_processes(os.getpid())
            os.kill(first_with(processes, CHROMIUM), signal.SIGSTOP)
            assert await eventually(stopped_because) == "it crashed"
            await eventually(lambda: are_gone(processes))

        monkeypatch.setattr(life, "MINUTE_SECONDS", 0.05)
        with monkeypatch.context() as later:
            await start_there("idle")
            await eventually(lambda: scene.minutes() > 5)
            later.setattr(life, "monotonic", lambda: time.monotonic() + 600)
            assert await eventually(stopped_because) == "it was not used for 600 s"
        limit = scene.minutes() + 2

        # If an earlier browser still counted its minutes, it would use these up while this one starts.
        done(stack.api.put(quota, json={"limit": limit}))
        await start_there("three")
        assert f"{limit:g} browser minutes a month, is used up" in await eventually(stopped_because)
        assert browser_processes(os.getpid()) == {}
    assert (scene.minutes(), stack.api.put(scene.path).status_code) == (limit, 429)
