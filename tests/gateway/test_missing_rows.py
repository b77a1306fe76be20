import asyncio


async def test_a_start_brings_back_a_row_that_the_list_lacks(api, start, sessions, settings, run_service):
    async def listed():
        return {each["session"] for each in (await api.get("/sessions")).json()["sessions"]}

    kept, lost = [(await start())["session"] for _ in range(2)]
    await sessions.open_database(settings).rows("DELETE FROM sessions WHERE id = %s", [lost])
    assert await listed() == {kept}
    await run_service("sessions")
    async with asyncio.timeout(30):
        while await listed() != {kept, lost}:
            await asyncio.sleep(0.02)
