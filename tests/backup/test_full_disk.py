"""The state directory is on a small file system, in a mount namespace that ends with the test."""

import asyncio
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import nats
import psycopg
import pytest

from offshift_chassis.disk import MEGABYTE, DiskSettings
from offshift_contracts import subjects
from offshift_sandboxes.backends.settings import BackendSettings
from tests.backup.work import answers, running
from tests.harness import Stack, wait_until
from tests.harness.stories import outcomes

MARGIN_MB = 500


class SmallDisk:
    def __init__(self, holder, path):
        self.path, self.outside = path, Path(f"/proc/{holder}/root{path}")
        self.enter = ["nsenter", f"--target={holder}", "--mount"]

    def leave_free(self, megabytes):
        """By resizing, which takes no memory. With 0, what is freed meanwhile is taken too."""
        used = shutil.disk_usage(self.outside).used
        resize = [*self.enter, "mount", "-o", f"remount,size={used + (megabytes or 20) * 10**6}", self.path]
        subprocess.run(resize, check=True)
        with suppress(OSError), (self.outside / "filler").open("ab", buffering=0) as filler:
            while not megabytes:
                filler.write(bytes(4096))


@pytest.fixture
def disk(tmp_path):
    (path := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=2g,mode=755 tmpfs "$0" && echo mounted && cat'
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script, path], text=True, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"this needs the right to mount a file system: {holder.stderr.read().strip()}")
        yield SmallDisk(holder.pid, path)


def exhaust_the_servers(stack):
    """Each has room left in the files that it has. Make both ask for more, as the next busy minute would."""

    async def publish():
        async with await nats.connect(stack.nats_url) as connection:
            await connection.jetstream().publish(subjects.event("sample", "filler", "log"), bytes(900_000), timeout=2)

    with pytest.raises(nats.errors.Error):
        asyncio.run(publish())
    with pytest.raises(psycopg.OperationalError), psycopg.connect(stack.database_url, autocommit=True) as database:
        for _ in range(100):
            database.execute("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 8000000))")


def test_by_default_new_prompts_are_refused_before_sandboxes_are_ended():
    assert DiskSettings().disk_margin_mb * MEGABYTE > BackendSettings().disk_reserve_bytes


def test_a_full_disk_refuses_clearly_and_loses_nothing(disk, make_repository, receiver):
    stack = Stack(disk.outside / "state", command=[*disk.enter, Path(sys.executable).with_name("offshift")])
    stack.configure(home=disk.path / "state", disk_margin_mb=MARGIN_MB)
    repository, told = make_repository(), {"callback_url": receiver.url}
    new = {"target": str(repository), "prompt": "echo new", "agent": "shell"}
    with stack:
        old = stack.start(repository, "echo saved > work.txt", **told)
        busy = running(stack, repository, **told)
        stack.send(busy, "echo queued", **told)
        prompts, log = stack.wait(old)["prompts"], stack.events(old)

        disk.leave_free(MARGIN_MB - 100)
        refused = stack.api.post("/api/v1/sessions", json=new)
        assert (refused.status_code, refused.json()["code"]) == (507, "disk_full")
        assert "disk of the server's state directory is full" in stack.cli("send", old, "echo more").stderr
        assert stack.show(old)["prompts"] == prompts

        disk.leave_free(0)
        exhaust_the_servers(stack)
        refused = stack.api.post("/api/v1/sessions", json=new)
        assert refused.status_code in (503, 507) and "disk" in refused.json()["detail"], refused.text

        disk.leave_free(2 * MARGIN_MB)
        first = stack.until(busy, lambda view: True)["prompts"][0]["prompt"]
        assert stack.events(old)[: len(log)] == log
        stack.api.post(f"/api/v1/sessions/{busy}/prompts/{first}/stop")
        stack.send(old, "echo more >> work.txt", **told)
        fresh = stack.start(repository, "echo fresh > fresh.txt", **told)
        assert repository.read(stack.wait(old)["branch"], "work.txt") == "saved\nmore\n"
        # Its host ends the sandbox if it finds the disk's reserve used up.
        assert outcomes(stack.wait(busy)) in (["cancelled", "completed"], ["failed", "failed"])
        assert repository.read(stack.wait(fresh)["branch"], "fresh.txt") == "fresh\n"
        wait_until(lambda: [len(answers(receiver, session)) for session in (old, busy, fresh)] == [2, 2, 1])
        assert len(stack.api.get("/api/v1/sessions").json()["sessions"]) == 3
