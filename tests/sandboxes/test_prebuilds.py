import asyncio
import os

import pytest

from offshift_chassis.tasks import Tasks
from offshift_sandboxes.booting.layer import Layer
from offshift_sandboxes.booting.prebuilds import Prebuilds
from tests.harness import eventually, wait_until
from tests.sandboxes.support import GATE, directories, open_gate, printed, processes_with, reach_gate, stop

SETUP = "echo 'setting up'; echo $RANDOM$RANDOM | tee ~/made > made-by-setup\n"
SERVER = r"""exec -a "$(cat name)" perl -MIO::Socket::INET -e '
$SIG{PIPE} = "IGNORE"; $server = IO::Socket::INET->new(LocalPort => 8123, Listen => 9);
while ($client = $server->accept) {
    while (<$client>) { last if /^\r/ }
    print $client "HTTP/1.0 200 OK\r\n\r\n"; close $client
}'"""


def run(stack, repository, script="cat ~/made", **body):
    session = stack.start(repository, script, **body)
    view = stack.wait(session)
    assert view["outcome"] == "completed", view["error"]
    return printed(stack, session), view


def test_setup_runs_once_and_the_next_session_sees_the_newest_commit_and_none_of_the_first_ones_work(
    stack, make_repository
):
    repository = make_repository({".offshift/setup.sh": SETUP, "lib/a.py": "a\n", "gone": ""})
    first, _ = run(stack, repository, "cat ~/made; echo spoiled > ~/made; touch lib/stray")
    repository.commit({"lib/b.py": "b\n", "gone": None})
    second, view = run(stack, repository, "cat ~/made; test ! -e gone && git mv lib library")
    assert first == f"setting up\n{second}"
    assert repository.files(view["branch"]) == [".offshift/setup.sh", "library/a.py", "library/b.py"]


def test_setup_runs_again_for_other_inputs_and_for_another_ref(stack, make_repository):
    repository = make_repository({".offshift/setup.sh": SETUP, "requirements.txt": ""})
    run(stack, repository)
    repository.commit({"other": ""}, branch="other")
    assert "setting up" in run(stack, repository, ref="other")[0]
    assert "setting up" not in run(stack, repository)[0]
    repository.commit({"requirements.txt": "# changed\n"})
    assert "setting up" in run(stack, repository)[0]


def test_sessions_that_start_together_share_one_setup(stack, make_repository):
    repository = make_repository({".offshift/setup.sh": f"{GATE}\n{SETUP}"})
    first = stack.start(repository, "cat ~/made")
    reach_gate(stack, first)
    second = stack.start(repository, "cat ~/made")
    stack.until(second, lambda view: view["reason"] == "boot step: prebuild")
    open_gate(stack, first)
    assert stack.wait(first)["outcome"] == stack.wait(second)["outcome"] == "completed"
    assert printed(stack, first) == f"at the gate\nsetting up\n{printed(stack, second)}"


def test_restored_work_reuses_the_prebuild_unless_it_changed_setup_and_old_prebuilds_go(make_stack, make_repository):
    stack = make_stack(idle_seconds=0.1, sweep_seconds=0.2)
    repository = make_repository({".offshift/setup.sh": SETUP})
    session = stack.start(repository, "touch one")
    for script in ("test -f one && echo 'echo edited' >> .offshift/setup.sh", "true"):
        stack.wait(session)
        wait_until(lambda: not directories(stack))
        stack.send(session, script)
    assert stack.wait(session)["outcome"] == "completed"
    assert printed(stack, session) == "setting up\nsetting up\nedited\n"
    assert "edited" not in run(stack, repository)[0]

    prebuilds = stack.home / "sandboxes/prebuilds"
    [old] = prebuilds.glob("*/made.json")
    repository.commit({".offshift/setup.sh": f"{SETUP}# changed\n"})
    run(stack, repository)
    wait_until(lambda: not old.exists() and not directories(stack))
    assert len(list(prebuilds.glob("*/made.json"))) == 1
    with open("/proc/mounts") as mounts:  # noqa: PTH123
        assert str(stack.home) not in mounts.read()


def test_a_stop_spares_the_app(stack, make_repository):
    name = f"app-{os.urandom(4).hex()}"
    repository = make_repository({".offshift/start.sh": SERVER, "name": name})
    session = stack.start(repository, f"(exec -a {name}-agent sleep 1000) & {GATE}")
    reach_gate(stack, session)
    app = processes_with(f"{name}\0")
    wait_until(lambda: processes_with(f"{name}-agent\0"))
    stop(stack, session)
    stack.wait(session)
    assert (processes_with(f"{name}\0"), processes_with(f"{name}-agent\0")) == (app, [])
    stack.send(session, r"exec 3<>/dev/tcp/127.0.0.1/8123; printf 'GET / HTTP/1.0\r\n\r\n' >&3; grep 200 <&3")
    assert stack.wait(session)["outcome"] == "completed"
    assert stack.events(session, "sandbox_ready")[0]["data"]["port"] == 8123


@pytest.fixture
async def prebuilds(tmp_path):
    async with Tasks() as tasks:
        yield Prebuilds(tmp_path / "prebuilds", tasks, most=1, seconds=1000)


def new_layer(path, content=None):
    layer = Layer(path)
    path.mkdir()
    if content:
        layer.path.mkdir()
        (layer.path / "file").write_text(content)
    return layer


async def test_without_root_a_layer_is_a_copy_that_was_made_ahead_of_time(prebuilds, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert prebuilds.adopt("a-1", new_layer(tmp_path / "builder", "built"), ["example.com"])
    await prebuilds.lay_under("a-1", first := new_layer(tmp_path / "first"))
    (first.path / "file").write_text("changed")
    await eventually((spare := tmp_path / "prebuilds/a-1/spare/file").exists)
    made_ahead = spare.stat().st_ino
    await prebuilds.lay_under("a-1", second := new_layer(tmp_path / "second"))
    assert ((second.path / "file").read_text(), (second.path / "file").stat().st_ino) == ("built", made_ahead)


async def test_nobody_waits_for_a_second_builder_once_the_first_has_made_the_prebuild(prebuilds, tmp_path):
    with prebuilds.building("a-1"), prebuilds.building("a-1"):
        waiting = asyncio.create_task(prebuilds.built("a-1"))
        await asyncio.sleep(0)
        assert not waiting.done()
        prebuilds.adopt("a-1", new_layer(tmp_path / "first", "built"), [])
        assert not prebuilds.is_building("a-1")
        await eventually(waiting.done)


async def test_a_prebuild_is_not_pruned_under_a_sandbox(prebuilds, tmp_path):
    prebuilds.adopt("a-1", new_layer(tmp_path / "one", "built"), [])
    (standing := new_layer(tmp_path / "standing")).stand_on(tmp_path / "prebuilds/a-1/layer")
    os.utime(tmp_path / "prebuilds/a-1/used", (1, 1))
    prebuilds.adopt("b-1", new_layer(tmp_path / "two", "built"), [])
    await prebuilds.prune([standing])
    assert prebuilds.hosts("a-1") == []
    await prebuilds.prune([])
    assert (prebuilds.hosts("a-1"), prebuilds.hosts("b-1")) == (None, [])
