"""`offshift audit` on a real stack."""

import json

import psycopg

from tests.audit.traces import places_holding
from tests.harness import wait_until
from tests.harness.replay import replay_differences
from tests.projects.team import Person, add_project, done

PASSWORD = "hunter2pasted"


def exported(stack, path, *arguments):
    path.write_bytes(stack.cli("audit", "export", *arguments, input=b"", check=True).stdout)
    assert json.loads(stack.cli("audit", "verify", path, "--json", check=True).stdout)["faults"] == []
    return path.read_text()


def pieces_of(stack, session):
    with psycopg.connect(stack.database_url) as database:
        return database.execute("SELECT count(*) FROM sessions.pieces WHERE session = %s", [session]).fetchone()[0]


def test_export_verify_replay_and_erase(make_stack, make_repository, tmp_path):
    stack, file = make_stack(), tmp_path / "export.jsonl"
    project, other = add_project(stack, make_repository()), add_project(stack, make_repository())
    person = Person(stack, **{project: "developer"})
    done(stack.api.patch(f"/api/v1/projects/{project}/secrets", json={"values": {"OURS": "made-up-value"}}))
    done(stack.api.patch(f"/api/v1/projects/{other}/secrets", json={"values": {"THEIRS": "made-up-value"}}))
    body = {"target": project, "prompt": f"echo {PASSWORD}; touch made", "agent": "shell"}
    pasted = done(person.call("POST", "/sessions", body)).json()["session"]
    plain = stack.start(other, "echo plainwords; touch made")
    stack.send(pasted, "echo keptwords")
    stack.wait(plain)
    before = stack.wait(pasted)
    assert PASSWORD in before["branch"]

    text = exported(stack, file, "--project", project)
    assert all(part in text for part in ("OURS", "member_set", pasted, "session.published"))
    assert not any(part in text for part in ("THEIRS", plain, "made-up-value"))
    text = exported(stack, file, "--person", person.name)
    assert pasted in text and "token_issued" in text and plain not in text and "OURS" not in text
    assert '"data"' not in exported(stack, file, "--until", "2001-01-01")
    exported(stack, file)
    directory = json.loads(stack.cli("audit", "replay", file, "--log", "directory", check=True).stdout)
    assert person.name in directory["state"]["users"]

    exported(stack, file, pasted)
    timeline = stack.api.get(f"/api/v1/sessions/{pasted}/timeline").json()["milestones"]
    assert [each["name"] for each in timeline[:2]] == ["session_started", "prompt_queued"]
    [output] = [each["position"] for each in stack.events(pasted, "output") if PASSWORD in each["data"]["text"]]
    for position, status in ((1, "idle"), (output, "working")):
        view = json.loads(stack.cli("audit", "replay", file, "--at", position, check=True).stdout)
        assert (view, view["status"]) == (stack.api.get(f"/api/v1/sessions/{pasted}/at/{position}").json(), status)
    key, elsewhere = stack.cli("audit", "key").stdout.strip(), {"OFFSHIFT_HOME": str(tmp_path / "elsewhere")}
    assert stack.cli("audit", "verify", file, env=elsewhere).returncode == 2
    assert stack.cli("audit", "verify", file, "--key", key, env=elsewhere).returncode == 0
    assert stack.cli("audit", "replay", file, env=elsewhere).returncode == 0
    assert not (tmp_path / "elsewhere").exists()
    file.write_text(file.read_text().replace("touch made", "true"))
    refused = stack.cli("audit", "verify", file)
    assert (refused.returncode, f"{pasted}, position 1: edited" in refused.stdout) == (1, True)

    assert {"sessions.events", "sessions.sessions", "stream"} <= places_holding(stack, PASSWORD)
    assert pieces_of(stack, pasted)
    holding = [2, output] + [each["position"] for each in stack.events(pasted, "turn_ended")[:1]]
    told = stack.cli("audit", "erase", pasted, "--at", *holding, "--reason", "pasted", check=True).stdout
    assert before["branch"] in told
    assert (places_holding(stack, PASSWORD), pieces_of(stack, pasted)) == (set(), 0)
    after = stack.show(pasted)
    assert (after["title"], after["sandbox"]) == ("[erased]", "stopped")
    assert [prompt["outcome"] for prompt in after["prompts"]] == ["completed", "completed"]
    assert "keptwords" in stack.cli("watch", pasted, check=True).stdout
    assert "keptwords" in exported(stack, file, pasted)
    assert (
        stack.api.post(f"/api/v1/sessions/{pasted}/prompts", json={"prompt": "true"}).json()["code"] == "session_erased"
    )
    assert "nothing to erase" in stack.cli("audit", "erase", pasted, "--at", *holding, check=True).stdout

    busy = stack.start(other, "echo busywords; sleep 600")
    wait_until(lambda: stack.events(busy, "output"))
    assert "stop it first" in stack.cli("audit", "erase", busy).stderr
    assert "erased: 0" in stack.cli("audit", "erase", "--older-than", 1, check=True).stdout
    assert "erased: 2" in stack.cli("audit", "erase", "--older-than", 1e-9, check=True).stdout
    assert places_holding(stack, "plainwords") == places_holding(stack, "keptwords") == set()
    assert places_holding(stack, "busywords")
    listed = stack.api.get("/api/v1/sessions").json()
    stack.cli("rebuild", check=True)
    assert stack.api.get("/api/v1/sessions").json() == listed
    assert list(replay_differences(stack)) == []
