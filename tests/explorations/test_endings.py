"""Each ending of an exploration, with the real Claude Code and Chromium on the sample shop."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from offshift_chassis.scrub import MASK
from offshift_cli.demo import shop as sample
from offshift_cli.demo.script import Call, Fail, Hang, Say
from offshift_cli.demo.shop_scripts import LIST_PRODUCTS
from tests.browser.processes import are_gone, chromiums
from tests.explorations.shop import SECRET, Shop
from tests.harness import Repository, wait_until
from tests.harness.replicas import second_replica
from tests.projects.team import add_project, done

LOOK = Call("browser_snapshot", {})


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("shop"), sample.FILES)


@pytest.fixture(scope="module")
def shop(stack, model, repository):
    shop = Shop(stack, model, repository)
    yield shop
    shop.stop()


def proposal(key, **changes):
    return Call(LIST_PRODUCTS.tool, {**LIST_PRODUCTS.arguments, "key": key, **changes})


def keys(view):
    return [candidate["scenario"]["key"] for candidate in view["candidates"]]


def results(shop, exploration):
    return [record["data"] for record in shop.stack.events(exploration, "tool_result")]


@contextmanager
def walk(shop, before, after=(), **options):
    """Holds the explorer between two parts of its script. Afterwards, all that it started must have been stopped."""
    hang, others, minutes = Hang(), chromiums(shop.stack), shop.minutes
    began = time.monotonic()
    exploration = shop.explore(*before, hang, *after, **options)
    try:
        assert hang.reached.wait(120), shop.cli("show", exploration)
        started = chromiums(shop.stack) - others
        assert started
        yield exploration, hang.released.set
    finally:
        hang.released.set()
        shop.stack.api.post(f"{shop.path}/explorations/{exploration}/stop")
        shop.closed(exploration)
    assert are_gone(started)
    assert not shop.browser_is_running
    assert 1 <= shop.minutes - minutes <= 1 + (time.monotonic() - began) // 60
    shop.stack.until(exploration, lambda view: view["sandbox"] == "stopped" and view["outcome"])


def test_a_finished_walk_goes_to_review_where_a_person_edits_rejects_reconsiders_and_accepts(shop, tmp_path):
    mistakes = [
        Call("browser_navigate", {"url": "http://other.example/"}),
        proposal("unchecked", steps=[{"do": "back"}]),
        proposal("first", title="Replaced"),
    ]
    with walk(shop, [*mistakes, proposal("first"), proposal("second")], [Say("Seen.")]) as (exploration, go_on):
        second = shop.stack.api.post(f"{shop.path}/explorations")
        assert (second.status_code, second.json()["code"]) == (409, "exploration_running")
        go_on()
        view = shop.cli("wait", exploration)

    assert (view["status"], view["ending"], view["report"], view["notice"]) == ("review", "finished", "Seen.", None)
    assert [result["failed"] for result in results(shop, exploration)] == [True, True, False, False, False]
    assert keys(view) == ["first", "second"]
    first = view["candidates"][0]
    assert (first["confirmed"], first["found_at"]) == (True, "/")
    picture = done(shop.stack.api.get(f"/api/v1/artifacts/{first['evidence']['screenshot']}"))
    assert picture.headers["Content-Type"].startswith("image/")
    assert shop.get(f"/api/v1/recordings/{view['recording']}")["ended_at"]

    steps = tmp_path / "steps.json"
    steps.write_text('\ufeff[{"do": "expect_text",\r\n "value": "Teapot"}]\r\n')
    leak = shop.stack.cli("explore", "edit", shop.name, exploration, 2, "--title", SECRET)
    assert (leak.returncode, "secrets" in leak.stderr) == (1, True)
    edited = shop.cli("edit", exploration, 2, "--key", "teapot", "--steps", steps)["candidates"][1]
    assert (edited["confirmed"], edited["evidence"], edited["edited_by"]) == (False, None, "admin")
    assert shop.cli("reject", exploration, "--all")["rejected"] == 2
    assert shop.cli("reconsider", exploration, 2)["proposed"] == 1
    shop.cli("accept", exploration, "--all")
    kept = shop.get(f"{shop.path}/scenarios")["scenarios"]
    assert [each["scenario"] for each in kept if each["source"] == exploration] == [edited["scenario"]]
    listed = shop.cli("list")["explorations"][0]
    assert [listed[field] for field in ("exploration", "accepted", "rejected")] == [exploration, 1, 1]


def test_a_walk_that_runs_out_of_steps_goes_to_review(shop):
    with walk(shop, [LOOK, proposal("steps")], [LOOK, Hang()], steps=1) as (exploration, go_on):
        go_on()
        view = shop.closed(exploration)
    assert (view["status"], view["ending"], view["steps_used"], keys(view)) == ("review", "out_of_steps", 1, ["steps"])


def test_a_walk_that_runs_out_of_minutes_goes_to_review_wherever_it_has_got_to(shop):
    others = chromiums(shop.stack)
    view = shop.closed(shop.explore(Hang(), minutes=0.02))
    assert (view["status"], view["ending"]) == ("review", "out_of_minutes")
    assert not (chromiums(shop.stack) - others or shop.browser_is_running)


def test_a_stopped_walk_goes_to_review_and_is_not_found_through_another_project(shop, repository):
    with walk(shop, [proposal("stopped")]) as (exploration, _):
        elsewhere = f"/api/v1/projects/{add_project(shop.stack, repository)}/explorations/{exploration}"
        answers = shop.stack.api.get(elsewhere), shop.stack.api.post(f"{elsewhere}/stop")
        assert [answer.json()["code"] for answer in answers] == ["exploration_not_found"] * 2
        view = shop.cli("stop", exploration)
    assert (view["status"], view["ending"], keys(view)) == ("review", "stopped", ["stopped"])


def test_an_error_of_the_model_fails_it_and_keeps_what_it_found(shop):
    with walk(shop, [proposal("kept")], [Fail(400, times=100)]) as (exploration, go_on):
        go_on()
        waited = shop.stack.cli("explore", "wait", shop.name, exploration, "--json")
    view = json.loads(waited.stdout)
    assert (waited.returncode, view["status"], view["error_code"], keys(view)) == (1, "failed", "model_error", ["kept"])
    assert shop.cli("accept", exploration, 1)["accepted"] == 1


def test_a_walk_that_never_begins_fails_scrubbed_and_its_browser_is_stopped(shop):
    others, minutes = chromiums(shop.stack), shop.minutes
    view = shop.closed(shop.explore(agent=SECRET))
    assert (view["status"], view["error_code"], view["session"]) == ("failed", "unknown_agent", None)
    assert view["reason"].startswith(f"there is no agent {MASK};")
    assert not (chromiums(shop.stack) - others or shop.browser_is_running)
    assert shop.minutes > minutes


def test_codex_and_opencode_explore_too_say_that_the_sign_in_failed_and_leave_a_browser_that_was_running(shop):
    form = {"do": "expect_visible", "role": "button", "name": "Sign in"}
    shop.set_password("not-the-password")
    done(shop.stack.api.put(shop.browser_path))
    try:
        for agent in ("codex", "opencode"):
            view = shop.closed(shop.explore(LOOK, proposal("form", steps=[form]), Say("Seen."), agent=agent))
            assert (view["ending"], view["steps_used"], view["candidates"][0]["confirmed"]) == ("finished", 1, True)
            assert view["notice"].startswith("The test account could not sign in")
            assert shop.browser_is_running
    finally:
        done(shop.stack.api.delete(shop.browser_path))
        shop.set_password(sample.PASSWORD)


def test_losing_the_sandbox_fails_it_and_deleting_the_project_stops_all(stack, model, repository):
    shop = Shop(stack, model, repository)
    with walk(shop, [], [LOOK, Hang()]) as (exploration, go_on):
        shop.stop()
        wait_until(lambda: not shop.browser_is_running)
        go_on()
        assert shop.closed(exploration)["status"] == "failed"
    refused = stack.api.post(f"{shop.path}/explorations")
    assert (refused.status_code, refused.json()["code"]) == (409, "sandbox_not_ready")

    shop.boot()
    hang, others = Hang(), chromiums(stack)
    exploration = shop.explore(hang)
    assert hang.reached.wait(120)
    started = chromiums(stack) - others
    done(stack.api.delete(shop.path))
    stack.until(exploration, lambda view: view["outcome"] == "cancelled")
    wait_until(lambda: started and are_gone(started))


def test_two_replicas_start_one_walk_which_outlives_both_and_the_list_can_be_rebuilt(make_stack, model, repository):
    stack = make_stack(separate=True, **model.settings)
    shop = Shop(stack, model, repository)
    with second_replica(stack, "evaluations") as replica:
        body = {"focus": model.script(Hang())}
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda _: stack.api.post(f"{shop.path}/explorations", json=body), range(8)))
        assert sorted(answer.status_code for answer in answers) == [202, *[409] * 7]
        assert shop.cli("stop", answers[0].json()["exploration"])["ending"] == "stopped"

        with walk(shop, [LOOK, proposal("before")], [LOOK, proposal("after"), Say("Seen.")]) as (exploration, go_on):
            replica.kill()
            stack.kill("evaluations")
            go_on()
            view = shop.cli("wait", exploration)
    assert (view["ending"], view["steps_used"], keys(view)) == ("finished", 2, ["before", "after"])

    listed = shop.cli("list")
    with psycopg.connect(stack.database_url) as database:
        database.execute("DELETE FROM evaluations.explorations")
    stack.cli("rebuild", check=True)
    assert shop.cli("list") == listed
