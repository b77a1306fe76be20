"""What a host does with a sandbox that it cannot take up again."""

import asyncio
import itertools
import os
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from offshift_chassis.sealing import Seal
from offshift_contracts.hosting import ClaimSandbox, ProbeSandbox
from offshift_contracts.values import Author
from offshift_sandboxes import host as hosting
from offshift_sandboxes.identity import live_directory
from offshift_sandboxes.record import SHUT_DOWN_MARK, Record, RecordFile, TurnRecord


async def test_after_its_last_fault_a_sandbox_is_ended_and_a_probe_finds_it_gone(monkeypatch):
    probe, lives, statuses = ProbeSandbox(sandbox="box"), [], []

    async def ask(request, **_):
        if not isinstance(request, ClaimSandbox):
            statuses.append((await host.probe(probe, "sessions")).status)
            raise OSError("a fault that does not pass")

    monkeypatch.setattr(hosting, "backoff", lambda *_: itertools.repeat(0))
    monkeypatch.setattr(hosting, "Spares", Mock())
    tasks, backend = SimpleNamespace(spawn=lambda life: lives.append(asyncio.create_task(life))), AsyncMock()
    bus = SimpleNamespace(ask=ask, connection=SimpleNamespace(tasks=tasks))
    (directory := live_directory() / "session-box").mkdir(parents=True)
    host = hosting.Host(SimpleNamespace(id="host", owner="owner", bus=bus, backends={"bubblewrap": backend}))
    host.adopt()
    await asyncio.gather(*lives)

    assert statuses == ["running"] * 8
    assert (await host.probe(probe, "sessions")).status == "failed"
    backend.kill.assert_awaited_once_with("box")
    assert not directory.exists()


@pytest.mark.parametrize("was_shut_down", [True, False])
def test_a_turn_from_before_the_machines_restart_is_trusted_only_after_a_shutdown(tmp_path, was_shut_down):
    author = Author(name="Tester", email="tester@example.com")
    turn = TurnRecord(number=1, title="Work", author=author, deadline=0, requests=0, tokens=0)
    file = RecordFile(tmp_path, Seal(os.urandom(32).hex()))
    file.save(Record(boot_id="an earlier one", turn=turn))
    if was_shut_down:
        (tmp_path / SHUT_DOWN_MARK).touch()
    assert [record and record.turn for record in (file.load(), file.load())] == [turn if was_shut_down else None] * 2
    assert not (tmp_path / SHUT_DOWN_MARK).exists()
