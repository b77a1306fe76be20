"""Runs and fixes, on the real stack with Chromium. Only the model is scripted."""

import base64
import json
from xml.etree import ElementTree

from offshift_cli.demo.script import Call, Hang, Run, Say
from offshift_contracts.ids import new_id
from tests.browser.processes import are_gone, chromiums
from tests.evaluations.project import FILES, Project, recorded, shows
from tests.harness import wait_until
from tests.harness.replicas import second_replica
from tests.projects.team import done


def test_a_run_fails_and_each_answer_of_its_fix_is_verified_by_all_scenarios(stack, model, make_project, tmp_path):
    scenarios = shows("tea", "Tea costs 4"), shows("cake", "Cake costs 3"), shows("jam", "Jam costs 2")
    home = {"key": "home", "steps": [{"do": "expect_text", "value": "Welcome"}]}
    project, report = make_project(*scenarios, home, agent="claude"), tmp_path / "reports/junit.xml"

    status, run = project.eval("run", "--junit", report, "--at-once", 2)
    assert (status, run["reason"], run["commit"]) == (1, "2 of 4 failed", project.repository.head())
    cake = run["cases"][1]
    assert (cake["step"], cake["result"]["cause"]) == ('expect text "Cake costs 3"', "missing_content")
    picture = done(stack.api.get(f"/api/v1/artifacts/{cake['result']['screenshot']}")).content
    assert done(stack.api.get(f"/api/v1/recordings/{cake['result']['recording']}")).json()["ended_at"]
    assert not project.browser(run["session"])["running"] and project.minutes == 1
    assert [case.get("name") for case in ElementTree.parse(report).findall(".//testcase[failure]")] == ["cake", "jam"]
    assert 'Step: 2, expect text "Cake costs 3"' in stack.cli("eval", "show", project.name, run["run"]).stdout

    project.add(shows("tea", "Tea", key="any-tea"))
    hint = model.script(Run("echo Cake costs 3 > pages/cake; echo Tea is off > pages/tea"), Say("Fixed."))
    status, verified = project.eval("fix", run["run"], hint)
    assert 'expect text \\"Jam costs 2\\"' in json.dumps(model.requests_for(hint)[0].body["messages"])
    changes = {"tea": "regressed", "cake": "fixed", "jam": "still_failing", "home": "still_passing", "any-tea": "new"}
    assert (status, {case["key"]: case["change"] for case in verified["cases"]}) == (1, changes), verified["cases"]
    assert stack.show(verified["session"])["sandbox"] == "stopped"
    fix = verified["verifies"]["fix"]
    [note] = [record["data"] for record in stack.events(fix, "note_attached")]
    assert note["title"] == "With this change, 2 of 5 scenarios fail"
    assert [row["label"] for row in note["rows"]] == ["tea", "jam", "cake", "any-tea", "home"]
    before, after = (base64.b64decode(note["rows"][2][which]["data"]) for which in ("before", "after"))
    assert before == picture != after

    stack.send(fix, model.script(Run("echo Jam costs 2 > pages/jam; echo Tea costs 4 > pages/tea"), Say("Fixed.")))
    view = project.until(run["run"], lambda view: view["fixes"][0]["verification"] != verified["run"])
    assert project.ended(view["fixes"][0]["verification"])["reason"] == "5 of 5 passed"
    assert stack.events(fix, "note_attached")[-1]["data"]["title"] == "The fix is verified"
    assert [each["status"] for each in project.get("runs")["runs"]] == ["passed", "failed", "failed"]

    stack.send(fix, model.script(Run("echo exec sleep 600 > .offshift/start.sh"), Say("Slow.")))
    slow = wait_until(lambda: (last := project.get("runs")["runs"][0])["status"] == "waiting" and last["run"])
    stack.send(fix, model.script(Run("echo exit 1 > .offshift/start.sh"), Say("Broken.")))
    assert project.ended(slow)["error_code"] == "superseded"
    said = wait_until(lambda: stack.events(fix, "note_attached")[2:])[0]["data"]
    assert said["text"].startswith("The verification could not start: the boot failed: ")

    status, idle = project.eval("fix", run["run"], model.script(Say("I found nothing.")))
    assert (status, idle["verification"], idle["not_verified"]) == (1, None, "the session changed no files")
    assert stack.events(idle["session"], "note_attached")[0]["data"]["text"] == "The session changed no files."

    hang = Hang()
    stack.send(idle["session"], model.script(Run("echo Cake costs 3 > pages/cake"), hang, Say("Fixed.")))
    assert hang.reached.wait(60)
    done(stack.api.put(f"/api/v1/quotas/project/{project.name}/sandboxes", json={"limit": 1}))
    hang.released.set()
    said = wait_until(lambda: stack.events(idle["session"], "note_attached")[1:])[0]["data"]
    assert said["text"].startswith("The verification could not start: ") and "quota" in said["text"]
    assert project.ended(project.get("runs")["runs"][0]["run"])["error_code"] == "quota_exceeded"


def test_a_run_tries_the_newest_commit_though_the_sandbox_was_ready(make_project):
    project = make_project(shows("cake", "Cake costs 3"))
    project.post("sandbox/boot")
    wait_until(lambda: project.get("sandbox")["state"] == "ready")
    newest = project.repository.commit({"pages/cake": "Cake costs 3"})
    run = project.ended(project.post("runs")["run"])
    assert (run["status"], run["commit"]) == ("passed", newest)


def test_a_key_starts_one_run_or_fix_and_is_refused_with_other_options(stack, model, make_project):
    project = make_project(shows("cake", "Cake costs 3"), agent="claude")

    def started(path, body, other):
        replies = []
        for each in (body, body, other):
            replies.append(stack.api.post(f"{project.path}/{path}", json=each, headers={"Idempotency-Key": "one"}))
            # A default that has changed since does not make a repeat another request.
            done(stack.api.patch(project.path, json={"settings": {"model": f"model-{new_id()}"}}))
        assert [reply.status_code for reply in replies] == [201, 201, 409]
        assert replies[-1].json()["code"] == "idempotency_key_reused"
        return replies[0].json()

    run = project.ended(started("runs", {}, {"at_once": 2})["run"])["run"]
    fix = started(f"runs/{run}/fix", {"hint": model.script(Say("No."))}, {"hint": "Another"})["session"]
    assert (len(project.get("runs")["runs"]), len(stack.wait(fix)["prompts"])) == (1, 1)


def test_a_run_says_why_it_has_no_browser_to_use(stack, make_project):
    project = make_project(shows("tea", "4"))
    stack.cli("account", "set", project.name, "ana", input="made-up-password", check=True)
    view = project.eval("run")[1]
    assert (view["error_code"], view["cases"][0]["result"]) == ("sign_in_failed", None)
    assert not project.browser(view["session"])["running"] and project.minutes == 1
    elsewhere = f"{make_project().path}/runs/{view['run']}"
    answers = [stack.api.get(elsewhere), *(stack.api.post(f"{elsewhere}/{act}", json={}) for act in ("stop", "fix"))]
    assert [answer.json()["code"] for answer in answers] == ["run_not_found"] * 3
    done(stack.api.put(f"/api/v1/quotas/project/{project.name}/browser_minutes", json={"limit": 1}))
    assert project.eval("run")[1]["error_code"] == "quota_exceeded"


def test_a_prompt_is_tried_by_each_model_with_the_browser_and_the_apps_tools_and_judged(stack, model, make_project):
    prompt = model.script(
        Call("browser_click", {"role": "link", "name": "tea"}),
        # Slow enough for its request to be repeated.
        Call("order", {"item": "tea", "seconds": 2.2}),
        Say("Tea is ordered."),
    )
    rubric = model.script(Call("give_score", {"score": 0.9, "reason": "It ordered."}), Say("Done."))
    expect = {"tools": ["order", "browser_click"], "contains": ["ordered"]}
    project = make_project({"key": "order", "prompt": prompt, "expect": expect, "rubric": rubric})
    models = [f"model-{new_id()}" for _ in range(2)]

    with second_replica(stack, "evaluations"):
        status, run = project.eval("run", "--model", models[0], "--model", f"codex={models[1]}")
    assert (status, [case["model"]["agent"] for case in run["cases"]]) == (0, ["claude", "codex"]), run
    for case in run["cases"]:
        result = case["result"]
        assert (case["model_judged"], result["score"], result["tools"]) == (True, 0.9, ["browser_click", "order"])
        assert result["screenshot"] and stack.api.get(f"/api/v1/recordings/{result['recording']}").json()["ended_at"]
        assert {stack.show(result[who])["sandbox"] for who in ("session", "judge_session")} == {"stopped"}
    assert {request.body["model"] for request in model.requests_for(prompt)} >= set(models)
    shown_to_judge = json.dumps(model.requests_for(rubric)[-1].body)
    assert "Tea costs 4" in shown_to_judge and "order number 2" in shown_to_judge
    assert not project.browser(run["session"])["running"]


def test_a_stopped_run_leaves_a_browser_that_it_found_and_a_deleted_project_does_not(stack, model, make_project):
    hang, others = Hang(), chromiums(stack)
    project = make_project({"key": "ask", "prompt": model.script(hang), "expect": {"contains": ["a"]}})
    boot = json.loads(stack.cli("project", "boot", project.name, "--json").stdout)["session"]
    done(stack.api.put(f"/api/v1/sessions/{boot}/browser"))
    run = project.post("runs")["run"]
    assert hang.reached.wait(60)
    assert project.eval("stop", run)[1]["error_code"] == "stopped"
    sessions = stack.api.get("/api/v1/sessions?limit=1000").json()["sessions"]
    [agent] = [each["session"] for each in sessions if (each["project"], each["errand"]) == (project.name, "trial")]
    assert stack.until(agent, lambda view: view["sandbox"] == "stopped")["outcome"] == "cancelled"
    assert project.browser(boot)["running"]

    def recordings():
        return done(stack.api.get(f"/api/v1/sessions/{boot}/recordings")).json()["recordings"]

    project.add({"key": "slow", "steps": [{"do": "wait", "value": "30"}, *shows("tea", "4")["steps"]]})
    run = project.post("runs", scenarios=["slow"])["run"]
    wait_until(lambda: any(each["title"] == "slow" for each in recordings()))
    started = chromiums(stack) - others
    done(stack.api.delete(project.path))
    wait_until(lambda: "run_closed" in recorded(stack, run)[-1])
    assert '"code":"project_deleted"' in recorded(stack, run)[-2]
    wait_until(lambda: started and are_gone(started) and not recordings())
    assert not stack.api.put(f"/api/v1/sessions/{boot}/browser").is_success


def test_a_run_outlives_a_crash_and_is_shared_by_two_replicas(make_stack, make_repository):
    stack = make_stack()
    slow = [{"key": f"s{n}", "steps": [{"do": "wait", "value": "0.5"}, *shows("tea", "4")["steps"]]} for n in range(4)]
    project = Project(stack, make_repository(FILES), *slow)
    run = project.post("runs")["run"]
    first = project.until(run, lambda view: view["passed"])["cases"][0]["result"]
    stack.kill("evaluations")
    with second_replica(stack, "evaluations"):
        stack.wait_healthy()
        view = project.ended(run)
        assert (view["reason"], view["cases"][0]["result"]) == ("4 of 4 passed", first)
        assert not project.browser(view["session"])["running"] and not chromiums(stack)
        listed = project.get("runs")
        done(stack.api.post("/api/v1/views/rebuild"))
        assert project.get("runs") == listed
