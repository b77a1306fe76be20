"""From a failed boot to ready, and on to an install change, on the real stack. Only the model is scripted."""

import json
import signal
import tomllib

import psycopg

from offshift_cli.demo.script import Call, EndTurn, Hang, Run, Say
from tests.agents.transcripts import joined, only, transcript
from tests.harness import wait_until
from tests.repair.project import Project

BOOT = {"start": "exec python3 shop.py", "companions": [{"name": "postgres"}]}
TOML = ".offshift/offshift.toml"
FETCH_PAGE = """python3 -c 'import urllib.request as u; print(u.urlopen("http://127.0.0.1:8123").read().decode())'"""


def page_after_unaided_boot(make_project, project, branch, **secrets):
    """Merge the install change, and boot it as a project with no settings."""
    stack, repository = project.stack, project.repository
    repository.git("update-ref", "refs/heads/main", branch)
    plain = make_project(repository, f"{project.name}-plain")
    assert plain.cli("plan")["missing_secrets"] == list(secrets)
    for name, value in secrets.items():
        stack.cli("secret", "set", plain.name, name, input=value, check=True)
    view = plain.cli("boot")
    assert (view["state"], view["fix"], plain.errands()) == ("ready", None, ["boot"])
    stack.send(view["session"], FETCH_PAGE)
    stack.wait(view["session"])
    return joined(transcript(stack, view["session"]), "output").strip().splitlines()[-1]


def test_the_coding_agent_mends_a_boot_in_two_tries_and_its_install_change_boots_unaided(
    stack, model, make_shop, make_project, name
):
    project = make_project(make_shop("GREETING"), name, agent="claude", boot=BOOT)
    first = model.script(
        Run("mkdir -p .offshift; echo ./build.sh > .offshift/setup.sh"), Say("Built."), marker=f"{name} has no page"
    )
    model.script(Run(f"""echo 'env.GREETING = "Hello"' > {TOML}"""), Say("Set."), marker=f"{name} lacks GREETING")
    assert [step["name"] for step in project.cli("plan")["steps"]][-3:] == ["services", "start", "ready"]

    shown = stack.cli("project", "boot", name, check=True).stdout
    assert f"{name} has no page" in shown and "Built." in shown and f"{name} is ready" in shown
    view = project.sandbox
    assert project.errands() == ["boot", "repair", "boot", "repair", "boot"]
    assert (view["tries_left"], view["fix"]["accepted"]) == (3, False)
    assert "failed to boot in an offshift sandbox" in json.dumps(model.requests_for(first)[0].body["system"])
    assert project.repository.branches() == ["main"]
    assert project.cli("accept", view["fix"]["session"])["fix"]["accepted"]
    stack.send(view["fix"]["session"], model.script(Say("Nothing more.")))
    assert not project.sandbox["fix"]["accepted"]

    branch = project.cli("install")["install"]["branch"]
    added = project.repository.git("diff", "--name-only", "main", branch).split()
    assert added == [TOML, ".offshift/setup.sh", ".offshift/start.sh"]
    assert page_after_unaided_boot(make_project, project, branch) == "Hello shop 42"


def test_the_assistant_mends_a_boot_with_a_value_and_a_secret_and_its_install_change_boots_unaided(
    stack, model, make_shop, make_project, name
):
    secret, files = "sign-5b1e7c90d2aa", {TOML: '[env]\nKEPT = "yes"\n'}
    shop = make_shop("GREETING", "SIGNING_KEY", files=files)
    project = make_project(shop, name, boot={**BOOT, "setup": "./build.sh"})
    stack.cli("variable", "set", name, "REGION", "north", check=True)
    marker = model.script(
        Call("read_step_log", {}),
        Call("set_value", {"name": "REGION", "value": "south"}),
        Call("set_value", {"name": "GREETING", "value": "It's open:"}),
        Call("request_secret", {"name": "SIGNING_KEY", "why": "It signs carts."}),
        Say("Waiting."),
        EndTurn(),
        Call("retry_boot", {}),
        Call("retry_boot", {}),
        Say("Done."),
        marker=f"boot of {name}\n",
    )
    project.cli("boot", "--detach")
    assistant = project.until(lambda view: "SIGNING_KEY" in view["reason"])["help"]["session"]

    early = stack.api.post(f"{project.path}/sandbox/publish")
    assert (early.status_code, early.json()["code"], early.json()["state"]) == (409, "sandbox_not_ready", "failed")

    answers = {"pause": 1, "answers": [{"name": "SIGNING_KEY", "value": secret}]}
    path = f"/api/v1/sessions/{assistant}/answers"
    assert stack.api.post(path, json=answers, headers=developer_of(project)).status_code == 403
    stack.api.post(path, json=answers).raise_for_status()
    assert project.settled()["state"] == "ready"

    results = only(transcript(stack, assistant), "tool_result")
    assert [result["failed"] for result in results] == [False, True, False, False, False, True]
    assert f"{name} lacks GREETING" in results[0]["text"]
    values = {each["name"]: (each["value"], each["source"]) for each in stack.api.get(project.path).json()["values"]}
    assert values == {
        "GREETING": ("It's open:", "setup_assistant"),
        "REGION": ("north", "entered"),
        "SIGNING_KEY": (None, "setup_assistant"),
    }
    bodies = [request.body for request in model.requests_for(marker)]
    assert secret not in json.dumps([bodies, stack.events(assistant)])
    offered = {tool["name"].removeprefix("mcp__offshift__") for body in bodies for tool in body["tools"]}
    assert offered - {"DeferredToolPlaceholder"} == {"read_step_log", "set_value", "request_secret", "retry_boot"}

    branch = project.cli("install")["install"]["branch"]
    settings = tomllib.loads(shop.read(branch, TOML))
    assert (settings["env"], settings["secrets"]) == ({"KEPT": "yes", "GREETING": "It's open:"}, ["SIGNING_KEY"])
    assert page_after_unaided_boot(make_project, project, branch, SIGNING_KEY=secret) == "It's open: shop 42"


def developer_of(project):
    user = project.name.replace("-", "")
    project.stack.cli("user", "add", user, check=True)
    project.stack.api.put(f"{project.path}/members/{user}", json={"role": "developer"}).raise_for_status()
    token = project.stack.api.post(f"/api/v1/users/{user}/tokens", json={}).raise_for_status().json()["value"]
    return {"Authorization": f"Bearer {token}"}


def test_sessions_that_fail_on_the_default_ref_get_help_once_and_others_none(
    stack, model, make_repository, make_project, name
):
    repository = make_repository({".offshift/setup.sh": "touch half-done; echo broken >&2; exit 7\n"})
    repository.commit({"other": ""}, branch="other")
    project = make_project(repository, name, agent="claude")
    hang = Hang()
    marker = model.script(Run("ls"), hang, Say("No idea."), marker=f"boot of {name}\n")
    assert stack.wait(stack.start(name, "true", ref="other"))["error_code"] == "setup_failed"

    sessions = [stack.start(name, "true") for _ in range(3)]
    assert [stack.wait(session)["error_code"] for session in sessions] == ["setup_failed"] * 3
    assert hang.reached.wait(60)
    assert project.sandbox["session"] in sessions
    [listing] = (entry.text for entry in model.requests_for(marker)[-1].conversation if entry.role == "result")
    assert "half-done" in listing
    hang.released.set()
    view = project.settled()
    assert (view["state"], view["error_code"], view["tries_left"]) == ("failed", "setup_failed", 2)
    assert (view["reason"], project.errands()) == ("the coding agent changed no files", ["repair"])

    hint = model.script(Run("echo true > .offshift/setup.sh"), Say("Mended."))
    secret = "pasted-7d41c9e0b3f2"
    stack.cli("secret", "set", name, "TOKEN", input=secret, check=True)
    assert project.cli("help", f"{hint} {secret}")["state"] == "ready"
    with psycopg.connect(stack.database_url) as database:
        [logged] = database.execute(
            "SELECT state FROM projects.events WHERE position(%s IN state) > 0", [hint.encode()]
        )
    assert secret.encode() not in logged[0]
    boot = project.sandbox["session"]
    assert project.cli("stop")["state"] == "stopped"
    stack.until(boot, lambda view: view["sandbox"] == "stopped")


def test_deleting_the_project_stops_its_help(stack, model, make_repository, make_project, name):
    project = make_project(make_repository({".offshift/setup.sh": "exit 7\n"}), name, agent="claude")
    hang = Hang()
    model.script(Run("echo true > .offshift/setup.sh"), hang, Say("Mended."), marker=f"boot of {name}\n")
    project.cli("boot", "--detach")
    assert hang.reached.wait(60)
    repair = project.sandbox["help"]["session"]
    stack.api.delete(project.path).raise_for_status()
    assert stack.until(repair, lambda view: view["sandbox"] == "stopped")["outcome"] == "cancelled"
    assert project.errands() == ["boot", "repair"]


def test_a_decided_boot_outlives_a_crash_and_help_waits_for_a_model_key(make_stack, model, make_repository, name):
    stack = make_stack(separate=True)
    project = Project(stack, make_repository({".offshift/setup.sh": 'test -n "$GREETING"\n'}), name)
    stack.kill("sessions", signal.SIGSTOP)
    with stack.popen("project", "boot", name, "--json") as booting:
        with psycopg.connect(stack.database_url, autocommit=True) as database:
            decided = "SELECT 1 FROM projects.events WHERE topic LIKE '%project_boot_started%'"
            wait_until(lambda: database.execute(decided).fetchall())
        stack.kill("projects")
        stack.kill("sessions")
        view = json.loads(booting.communicate(timeout=100)[0])
    assert (booting.returncode, view["error_code"], view["tries_left"]) == (1, "setup_failed", 3)
    assert "no model key" in view["reason"]
    assert project.errands() == ["boot"]

    stack.down()
    stack.separate = False
    stack.configure(**{setting: value for setting, value in model.settings.items() if "OPENAI" in setting})
    stack.up()
    hint = model.script(Call("set_value", {"name": "GREETING", "value": "Hi"}), Call("retry_boot", {}), Say("Done."))
    assert project.cli("help", hint)["state"] == "ready"
    assert model.requests_for(hint)[0].path == "/v1/responses"


def test_a_boot_that_was_mended_by_hand_gets_its_tries_back(stack, model, make_repository, make_project, name):
    project = make_project(make_repository({".offshift/setup.sh": 'test -n "$MENDED"\n'}), name, agent="claude")
    model.script(Say("A person must set MENDED."), marker=f"boot of {name}\n")
    assert stack.wait(stack.start(name, "true"))["error_code"] == "setup_failed"
    assert project.settled()["tries_left"] == 2

    stack.cli("variable", "set", name, "MENDED", "yes", check=True)
    assert stack.wait(stack.start(name, "true"))["outcome"] == "completed"
    assert "a session has booted since" in project.until(lambda view: view["tries_left"] == 3)["reason"]
