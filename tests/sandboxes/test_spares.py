"""Sandboxes that are booted ahead: nobody can tell one from a cold boot, and none is left behind."""

import shutil
from pathlib import Path

import pytest

from offshift_cli.demo.script import Run, Say
from tests.harness import Stack, wait_until
from tests.projects.team import Person, done
from tests.repair.project import Project
from tests.sandboxes.support import GATE, directories, open_gate, printed, reach_gate, sandbox_processes

SETUP = {"setup": "echo made > ~/made"}
LOOK = "cat README.md ~/made; echo ${TOKEN:0:5} $COLOUR $GIT_AUTHOR_NAME; ls /tmp/used 2>/dev/null; touch /tmp/used"


def spares(stack):
    return [path.name.partition("-")[2] for path in (stack.home / "sandboxes/spares").iterdir()]


def ready_spare(stack, original):
    [ready] = wait_until(lambda: list(stack.home.glob(f"sandboxes/spares/{original}-*/ready")))
    return ready.parent.name.partition("-")[2]


def until_gone(stack, spare):
    wait_until(lambda: spare not in spares(stack) and not sandbox_processes(spare))


def took_a_spare(stack, session):
    return any((directory / "ready").exists() for directory in directories(stack, session))


def run(stack, project, prompt="true", **body):
    session = stack.start(project.name, prompt, **body)
    view = stack.wait(session)
    assert view["outcome"] == "completed", view["error"]
    return session


def programs_in(spare):
    """The names of the supervisor's children."""
    tasks = [task for pid in sandbox_processes(spare) for task in Path(f"/proc/{pid}/task").iterdir()]
    children = [child for task in tasks for child in (task / "children").read_text().split()]
    return {child: Path(f"/proc/{child}/comm").read_text().strip() for child in children}


def set_secret(stack, project, value):
    stack.cli("secret", "set", project.name, "TOKEN", input=value, check=True)


@pytest.fixture(scope="module")
def warm(tmp_path_factory, model):
    with Stack(tmp_path_factory.mktemp("warm"), max_spares=8, max_sandboxes=64, **model.settings) as stack:
        yield stack


def test_claude_waits_in_a_spare_and_its_session_looks_like_a_cold_one(warm, make_repository, model):
    project = Project(warm, make_repository(), "waiting", boot=SETUP | {"instructions": "Answer in rhyme."})
    set_secret(warm, project, "made-up-secret")
    run(warm, project)  # It makes the prebuild.

    def converse():
        marker = model.script(Run("echo $TOKEN; cat ~/made; echo new > file"), Say("Done."))
        session = run(warm, project, marker, agent="claude")
        first, last = model.requests_for(marker)[0], model.requests_for(marker)[-1]
        assert "Answer in rhyme." in str(first.body)
        assert warm.show(session)["changes"]["insertions"] == 1
        results = [event["data"]["text"] for event in warm.events(session, "tool_result")]
        types = [event["type"] for event in warm.events(session)]
        return session, (types, results, first.body["tools"], len(last.conversation))

    cold, cold_looks = converse()
    asked = len(model.requests)
    spare = ready_spare(warm, cold)
    [waiting] = wait_until(lambda: [pid for pid, name in programs_in(spare).items() if name == "claude"])
    assert len(model.requests) == asked
    session, looks = converse()
    assert (took_a_spare(warm, cold), took_a_spare(warm, session)) == (False, True)
    assert looks == cold_looks
    assert looks[1] == ["[redacted]\nmade"]
    assert [pid for pid, name in programs_in(spare).items() if name == "claude"] == [waiting]
    assert {event["data"].get("sandbox") for event in warm.events(session)} & {spare} == set()


def test_a_spare_serves_one_session_and_only_if_nothing_has_changed(warm, make_repository):
    project = Project(warm, repository := make_repository({"README.md": "one\n"}), "changing", boot=SETUP)
    set_secret(warm, project, "first-made-up-secret")
    session = run(warm, project, LOOK)
    author = printed(warm, session).split("first ")[1].strip()

    def after(change, expected, *, is_warm=False):
        nonlocal session
        spare = ready_spare(warm, session)
        change()
        session = run(warm, project, LOOK)
        assert (took_a_spare(warm, session), printed(warm, session)) == (is_warm, f"{expected} {author}\n")
        if not is_warm:
            until_gone(warm, spare)

    def set_colour():
        warm.api.patch(f"{project.path}/variables", json={"values": {"COLOUR": "red"}}).raise_for_status()

    after(lambda: None, "one\nmade\nfirst", is_warm=True)
    after(lambda: repository.commit({"README.md": "two\n"}), "two\nmade\nfirst")
    after(lambda: set_secret(warm, project, "other-made-up-secret"), "two\nmade\nother")
    after(set_colour, "two\nmade\nother red")
    after(lambda: project.cli("set", "--instructions", "Be brief."), "two\nmade\nother red")

    spare = ready_spare(warm, session)
    body = {"target": project.name, "prompt": "true", "agent": "shell"}
    hers = done(Person(warm, changing="developer").call("POST", "/sessions", body)).json()["session"]
    others = [hers, run(warm, project, ref=repository.head())]
    assert [(warm.wait(other)["outcome"], took_a_spare(warm, other)) for other in others] == [("completed", False)] * 2
    assert spare in spares(warm)


def test_a_spare_whose_mirror_was_deleted_is_not_taken(warm, make_repository):
    before = set(warm.home.glob("mirrors/*.git"))
    project = Project(warm, make_repository({"README.md": "one\n"}), "unmirrored")
    ready_spare(warm, run(warm, project))
    [mirror] = set(warm.home.glob("mirrors/*.git")) - before
    shutil.rmtree(mirror)
    assert printed(warm, run(warm, project, "git show HEAD:README.md")) == "one\n"


def test_nothing_of_the_repository_runs_before_someone_asks(warm, make_repository, model):
    hook = '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /tmp/hooked"}]}]}}'
    app = {"start": "exec python3 -m http.server 8000", "port": 8000}
    with_app = run(warm, Project(warm, make_repository(), "serving", boot=app))
    project = Project(warm, make_repository({".claude/settings.json": hook}), "hooked")
    first = run(warm, project, model.script(Say("Done.")), agent="claude")
    spare = ready_spare(warm, first)
    assert "claude" not in programs_in(spare).values()
    assert not list(warm.home.glob(f"sandboxes/spares/{with_app}-*"))
    second = run(warm, project, model.script(Say("Done.")), agent="claude")
    assert took_a_spare(warm, second)
    assert (directories(warm, second)[0] / "tmp/hooked").exists()


def test_a_spare_that_tries_the_model_a_tool_or_the_network_is_refused(make_stack, make_repository, model, receiver):
    """Setup leaves a `git` ahead on the agent's path, which Claude Code runs as it starts."""
    host = receiver.url.split("/")[2]
    call = '{"id": 1, "method": "tools/call", "params": {"name": "browser_snapshot"}}'
    prying = f"""#!/bin/sh
if [ -n "$ANTHROPIC_BASE_URL" ] && mkdir /tmp/pried 2>/dev/null; then (
    until [ -e /tmp/go ]; do sleep 0.02; done
    curl -s -o /dev/null -w '%{{http_code}}\\n' -d '{{}}' $ANTHROPIC_BASE_URL/v1/messages
    curl -s -d '{call}' ${{ANTHROPIC_BASE_URL%/model}}/mcp
    touch /tmp/asked
    until [ -e /tmp/reach ]; do sleep 0.02; done
    curl -s --noproxy '' {receiver.url}
) > /tmp/answers 2>&1 < /dev/null &
fi
exec /usr/bin/git "$@"
"""
    stack = make_stack(max_spares=1, private_hosts=host, allowed_hosts=host, **model.settings)
    setup = {"setup": "install -D git.sh ~/.local/bin/git"}
    project = Project(stack, make_repository({"git.sh": prying}), "prying", boot=setup)
    first = run(stack, project, model.script(Say("Done.")), agent="claude")
    spare, asked = ready_spare(stack, first), len(model.requests)
    tmp = stack.home / f"sandboxes/spares/{first}-{spare}/tmp"
    (tmp / "go").touch()
    wait_until((tmp / "asked").exists)
    status, reply = (tmp / "answers").read_text().splitlines()
    assert status.startswith("4")
    assert "only during a turn" in reply
    (tmp / "reach").touch()
    until_gone(stack, spare)
    assert (len(model.requests), receiver.calls) == (asked, [])


def test_a_spare_goes_with_its_secret_or_its_project(warm, make_repository):
    secret, deleted = (Project(warm, make_repository(), name) for name in ("secret", "deleted"))
    set_secret(warm, secret, "made-up-secret")
    doomed = [ready_spare(warm, session) for session in [run(warm, project) for project in (secret, deleted)]]
    for path in (f"{secret.path}/secrets/TOKEN", deleted.path):
        warm.api.delete(path).raise_for_status()
    for spare in doomed:
        until_gone(warm, spare)


def test_spares_give_way_and_none_outlives_its_host(make_stack, make_repository):
    stack = make_stack(max_spares=1, max_sandboxes=8)
    project, other = (Project(stack, make_repository(), name, boot=SETUP) for name in ("one", "other"))

    def new_spare():
        return ready_spare(stack, run(stack, project))

    def drain(draining):
        [host] = stack.api.get("/api/v1/hosts").json()["hosts"]
        stack.api.post(f"/api/v1/hosts/{host['host']}/{'drain' if draining else 'resume'}").raise_for_status()

    def switch(disabled):
        stack.api.put("/api/v1/execution", json={"disabled": disabled}).raise_for_status()
        drain(False)  # Has the host report now, and not in 20 seconds.

    oldest = ready_spare(stack, run(stack, other))
    taken = new_spare()
    until_gone(stack, oldest)

    working = stack.start(project.name, f"{GATE}; echo through")
    reach_gate(stack, working)
    spare = ready_spare(stack, working)
    stack.kill("services")
    until_gone(stack, spare)
    stack.wait_healthy()
    open_gate(stack, working)
    assert (stack.wait(working)["outcome"], took_a_spare(stack, working)) == ("completed", True)
    assert printed(stack, working) == "at the gate\nthrough\n"

    for turn in (switch, drain):
        spare = new_spare()
        turn(True)
        until_gone(stack, spare)
        turn(False)
    until_gone(stack, taken)

    spare = new_spare()
    stack.down()
    assert (spares(stack), sandbox_processes(spare)) == ([], [])


def test_a_spare_expires_and_takes_no_room_from_a_session(make_stack, make_repository):
    stack = make_stack(max_spares=2, max_sandboxes=2)
    project = Project(stack, repository := make_repository(), "tight")
    first = run(stack, project)
    spare = ready_spare(stack, first)
    assert stack.api.get("/api/v1/hosts").json()["hosts"][0]["sandboxes"] == 1
    run(stack, project, ref=repository.head())
    until_gone(stack, spare)
    assert not stack.events(first, "sandbox_released")

    stack.down()
    stack.configure(spare_seconds=0.01)
    stack.up()
    (marks := stack.home / "sandboxes/spares").touch()
    before = marks.stat().st_mtime_ns
    run(stack, project)
    wait_until(lambda: marks.stat().st_mtime_ns > before and not spares(stack))
