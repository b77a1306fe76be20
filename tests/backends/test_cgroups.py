import os
import resource
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from offshift_sandboxes.backends import cgroups
from offshift_sandboxes.backends.catalogue import OPEN_FILES, open_backends
from offshift_sandboxes.backends.cgroups import Cgroup, SandboxCgroups, find_cgroups, own_cgroups
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.identity import host_directory

VERSION_1 = """\
40 36 0:36 /outer /cg/memory rw,relatime shared:9 - cgroup cgroup rw,memory
44 36 0:40 / /cg/pids rw - cgroup cgroup rw,cpu,pids
46 36 0:42 / /cg/unified rw - cgroup2 cgroup2 rw
"""
VERSION_2 = "35 24 0:30 / /cg rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate,memory_recursiveprot\n"


@pytest.mark.parametrize(
    ("membership", "mounts", "found"),
    [
        ("8:cpu,pids:/\n4:memory:/outer/a\n0::/b\n", VERSION_1, Cgroup(Path("/cg/memory/a"), Path("/cg/pids"))),
        ("0::/system.slice/a b.service\n", VERSION_2, Cgroup(*[Path("/cg/system.slice/a b.service")] * 2)),
        ("0::/../outside\n", VERSION_2, None),
        ("0::/\n", "", None),
    ],
    ids=["version 1", "version 2", "out of sight", "not mounted"],
)
def test_the_groups_of_a_process_are_found(membership, mounts, found):
    assert Cgroup.among(find_cgroups(membership, mounts)) == found


def test_version_2_is_told_its_limits_and_read_by_its_own_names(tmp_path, monkeypatch):
    """A directory stands in for the kernel's."""
    (own := tmp_path / "own").mkdir()
    (own / "cgroup.subtree_control").write_text("cpu memory pids\n")
    monkeypatch.setattr(cgroups, "own_cgroups", lambda _: {cgroups.UNIFIED: own / cgroups.SERVICES_GROUP})
    made = SandboxCgroups("host", tmp_path / "notes", BackendSettings(sandbox_memory_bytes="1GiB")).create("box")
    written = {path.name: path.read_text() for path in (own / "offshift-host-box").iterdir()}
    assert written == {"memory.max": "1073741824", "pids.max": "4096"}
    (made.memory / "memory.events").write_text("max 7\noom 1\noom_kill 1\noom_group_kill 0\n")
    (made.pids / "pids.events").write_text("max 0\n")
    assert (made.out_of_memory(), made.out_of_processes()) == (True, False)


async def start_host():
    host_directory().mkdir(parents=True, exist_ok=True)
    async with AsyncExitStack() as resources:
        await open_backends("host", BackendSettings(), resources)


async def test_a_host_that_starts_removes_the_groups_that_a_crash_left_empty():
    notes = SandboxCgroups("host", host_directory() / "cgroups", BackendSettings())
    if not (used := notes.create(os.urandom(8).hex())):
        pytest.skip("this process may make no control group")
    empty = notes.create(os.urandom(8).hex())
    with subprocess.Popen([*used.entering(), "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b"in\n")
        process.stdout.readline()
        assert Cgroup.among(own_cgroups(process.pid)) == used
        await start_host()
        assert (used.pids.exists(), empty.pids.exists(), empty.memory.exists()) == (True, False, False)
    await start_host()
    assert not used.memory.exists()


async def test_a_host_raises_its_limit_of_open_files():
    before = _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, hard))
    try:
        await start_host()
        assert resource.getrlimit(resource.RLIMIT_NOFILE) == (min(hard, OPEN_FILES), hard)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
