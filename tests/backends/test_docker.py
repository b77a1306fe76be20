"""What is particular to containers: images, and an engine that may be away."""

import json
import os
import subprocess
import sys

import pytest

from tests.backends.engine import EMPTY_IMAGE, IMAGE
from tests.harness import wait_until
from tests.sandboxes.support import (
    GATE,
    directories,
    kill_sandbox,
    open_gate,
    printed,
    reach_gate,
    sandbox_id,
    sandbox_processes,
)

pytestmark = pytest.mark.parametrize("kind", ["docker"])


@pytest.fixture
def stack(stack_with):
    return stack_with()


def test_the_images_environment_is_kept_and_it_needs_no_python(stack, make_repository):
    repository = make_repository({".offshift/setup.sh": "true\n"})
    session = stack.start(repository, 'echo "$FROM_IMAGE $PATH $(command -v python3 python)" > seen')
    found, path = repository.read(stack.wait(session)["branch"], "seen").split()
    assert (found, path.endswith(":/image/bin:/usr/bin:/bin")) == ("yes", True)
    [container] = stack.engine.containers(sandbox_id(stack, session))
    assert container["Labels"]["offshift.session"] == session
    assert {mount["Type"] for mount in container["Mounts"]} <= {"bind", "tmpfs"}


def test_an_absent_engine_fails_a_new_sandbox_and_neither_ends_nor_loses_an_old_one(stack, make_repository):
    repository = make_repository()
    kept, released = stack.start(repository, f"{GATE}; touch work"), stack.start(repository, GATE)
    for session in (kept, released):
        reach_gate(stack, session)
    sandbox = sandbox_id(stack, released)
    stack.engine.go_away()
    try:
        stack.kill("services")
        stack.wait_healthy()
        view = stack.wait(stack.start(repository, "true"))
        assert view["error_code"] == "sandbox_start_failed"
        assert f"no Docker engine answers at {stack.engine.address} (OFFSHIFT_DOCKER_HOST)" in view["error"]
        assert f"no Docker engine answers at {stack.engine.address}" in stack.cli("doctor").stdout
        open_gate(stack, kept)
        assert stack.wait(kept)["outcome"] == "completed"
        stack.down()
        assert not sandbox_processes(sandbox)
    finally:
        stack.engine.come_back()
        stack.up()
    wait_until(lambda: not directories(stack) and stack.is_clear_of(released) and stack.is_clear_of(kept))
    assert IMAGE in stack.cli("doctor").stdout


def test_the_work_in_a_container_that_ended_with_its_engine_is_saved_once_that_is_back(stack, make_repository):
    session = stack.start(make_repository(), f"echo 'so far' > work; {GATE}")
    reach_gate(stack, session)
    stack.engine.go_away()
    try:
        kill_sandbox(sandbox_id(stack, session))
        wait_until(lambda: "rescue_waits" in stack.logs()["services"])
    finally:
        stack.engine.come_back()
    assert stack.wait(session)["error_code"] == "sandbox_lost"
    assert "+so far" in stack.api.get(f"/api/v1/sessions/{session}/diff").text


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (EMPTY_IMAGE, "the image has no git and no bash"),
        # The engine has a network of its own, with nothing on it.
        ("localhost:1/absent", "the image localhost:1/absent is not on this machine, and could not be pulled"),
    ],
    ids=["empty", "absent"],
)
def test_an_image_that_will_not_do_says_why(stack, make_repository, image, words):
    repository = make_repository({".devcontainer/devcontainer.json": json.dumps({"image": image})})
    stack.cli("project", "add", project := f"p{os.urandom(4).hex()}", repository, check=True)
    view = stack.wait(session := stack.start(project, "true"))
    assert (view["error_code"], words in view["error"]) == ("sandbox_start_failed", True), view["error"]
    wait_until(lambda: stack.is_clear_of(session))


def test_a_prebuild_does_not_outlive_its_image(stack, make_repository):
    api, name = stack.engine.api, f"moving{os.urandom(4).hex()}"

    def move_tag():
        container = api.post("/containers/create", json={"Image": IMAGE, "Cmd": ["true"]}).json()["Id"]
        api.post("/commit", params={"container": container, "repo": name}, json={}).raise_for_status()
        api.delete(f"/containers/{container}").raise_for_status()

    def runs_setup():
        session = stack.start(repository, "true")
        assert stack.wait(session)["outcome"] == "completed"
        return "setting up" in printed(stack, session)

    repository = make_repository(
        {".offshift/setup.sh": "echo setting up", ".offshift/offshift.toml": f'image="{name}"'}
    )
    move_tag()
    assert [runs_setup(), runs_setup()] == [True, False]
    move_tag()
    assert runs_setup()


def test_a_host_that_has_started_no_container_never_loads_the_client(kind):
    script = "import runpy, sys; runpy.run_module('offshift_sandboxes.shutdown', run_name='__main__')"
    script += "; sys.exit('aiodocker' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
