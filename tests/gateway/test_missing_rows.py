import asyncio

import pytest

from offshift_contracts.commands import RebuildViews
from offshift_sessions import sessions as sessions_module
from offshift_sessions.sessions import Sessions


async def listed(api):
    return {each["session"] for each in (await api.get("/sessions")).json()["sessions"]}


def crash_after_one_row(patch):
    write, written = Sessions._write_rows, []

    async def write_once(self, sessions):
        if written:
            raise RuntimeError("crashed")
        written.extend(sessions)
        await write(self, sessions)

    patch.setattr(sessions_module, "ROWS_AT_ONCE", 1)
    patch.setattr(Sessions, "_write_rows", write_once)


async def test_a_start_brings_back_a_row_that_the_list_lacks(api, start, sessions, settings, run_service):
    kept, lost = [(await start())["session"] for _ in range(2)]
    await sessions.open_database(settings).rows("DELETE FROM sessions WHERE id = %s", [lost])
    assert await listed(api) == {kept}
    await run_service("sessions")
    async with asyncio.timeout(30):
        while await listed(api) != {kept, lost}:
            await asyncio.sleep(0.02)


async def test_a_rebuild_that_is_cut_short_takes_no_row_away(api, start, monkeypatch):
    started = {(await start())["session"] for _ in range(3)}
    crash_after_one_row(monkeypatch)
    assert (await api.post("/views/rebuild")).status_code == 500
    assert await listed(api) == started


async def test_a_rebuild_mends_any_damaged_row(start, sessions, settings):
    ahead, misplaced = [(await start())["session"] for _ in range(2)]
    rows = sessions.open_database(settings).rows
    before = await rows("SELECT * FROM sessions ORDER BY id")
    await rows("UPDATE sessions SET position = 99, summary = '' WHERE id = %s", [ahead])
    await rows("UPDATE sessions SET project_id = 'x', owner = 'x', started_at = now() WHERE id = %s", [misplaced])
    await sessions.bus.ask(RebuildViews(person="admin"), timeout=30)
    assert await rows("SELECT * FROM sessions ORDER BY id") == before


async def test_a_start_finishes_filling_a_lost_table_before_it_serves(start, sessions, settings, run_service):
    for _ in range(3):
        await start()
    await sessions.open_database(settings).rows("DELETE FROM sessions")
    for _ in ("of an empty table", "of one that is half full"):
        with pytest.MonkeyPatch.context() as patch:
            crash_after_one_row(patch)
            with pytest.RaisesGroup(RuntimeError, allow_unwrapped=True, flatten_subgroups=True):
                await run_service("sessions")
