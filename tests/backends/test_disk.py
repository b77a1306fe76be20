import os
import shutil
from types import SimpleNamespace

import pytest

from offshift_sandboxes.backends import disk
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.directory import SandboxDirectory

MIB = 1024**2


@pytest.fixture
def host(tmp_path, monkeypatch):
    """The files are real. The free space is made up, since the machine's own is shared with all else."""
    host = SimpleNamespace(free=10_000 * MIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: host)

    def sandbox(name, is_new=True):
        (directory := SandboxDirectory(tmp_path / name)).create(None)
        settings = BackendSettings(sandbox_disk_bytes="100MiB", disk_reserve_bytes="1000MiB")
        return disk.DiskWatch(directory, settings, is_new=is_new)

    def write(name, mebibytes):
        with (tmp_path / name / "tmp" / os.urandom(4).hex()).open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, mebibytes * MIB)
        host.free -= mebibytes * MIB

    host.sandbox, host.write = sandbox, write
    yield host
    shutil.rmtree(tmp_path)


async def test_files_are_not_counted_while_the_disk_has_grown_by_less_than_the_limit(host, monkeypatch):
    watch = host.sandbox("a-a")
    host.write("a-a", 90)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "/has-no-du")
        assert await watch.complaint(now=False) is None
    host.write("a-a", 20)
    assert "OFFSHIFT_SANDBOX_DISK_BYTES" in await watch.complaint(now=False)


@pytest.mark.parametrize("now", [True, False], ids=["at the end of a turn", "after a long rest"])
async def test_growth_that_others_deletions_hid_is_found(host, monkeypatch, now):
    watch = host.sandbox("a-a")
    host.write("a-a", 110)
    host.free += 200 * MIB
    assert await watch.complaint(now=False) is None
    if not now:
        monkeypatch.setattr(disk, "LONG_REST_SECONDS", 0)
    assert "OFFSHIFT_SANDBOX_DISK_BYTES" in await watch.complaint(now=now)


async def test_a_neighbours_writing_is_not_held_against_a_sandbox_and_a_restart_forgets_nothing(host):
    quiet, _ = host.sandbox("a-a"), host.sandbox("b-b")
    host.write("b-b", 110)
    assert await quiet.complaint(now=True) is None
    assert "OFFSHIFT_SANDBOX_DISK_BYTES" in await host.sandbox("b-b", is_new=False).complaint(now=True)


async def test_in_the_reserve_only_a_sandbox_that_goes_on_growing_ends_until_nothing_is_left(host):
    large, growing = host.sandbox("a-a"), host.sandbox("b-b")
    host.write("a-a", 80)
    host.free = 900 * MIB
    assert [await watch.complaint(now=True) for watch in (large, growing)] == [None, None]
    host.write("a-a", 1)
    host.write("b-b", 70)
    assert await large.complaint(now=True) is None
    assert "OFFSHIFT_DISK_RESERVE_BYTES" in await growing.complaint(now=True)
    host.free = 100 * MIB
    assert "OFFSHIFT_DISK_RESERVE_BYTES" in await large.complaint(now=True)
