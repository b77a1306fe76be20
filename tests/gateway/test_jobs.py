import asyncio
from contextlib import AsyncExitStack

import pytest

from offshift_chassis import jobs
from offshift_chassis.database import Database
from offshift_chassis.jobs import Jobs, TryAgain
from offshift_chassis.tasks import Tasks
from tests.harness import eventually


@pytest.fixture
async def database(settings, monkeypatch):
    monkeypatch.setattr(jobs, "POLL_SECONDS", 0.01)
    database = Database(settings.database_url, "bot")
    yield database
    database.close()


@pytest.fixture
async def replica(database):
    async with AsyncExitStack() as opened:

        async def replica(handler, delays=()):
            queue = Jobs(database, "work", handler, delays)
            await queue.start(await opened.enter_async_context(Tasks()))
            return queue

        yield replica


async def all_finished(database):
    async def check():
        return not await database.rows("SELECT id FROM jobs WHERE due_at IS NOT NULL")

    await eventually(check)


async def test_replicas_run_each_job_once_however_often_it_is_added(database, replica):
    ran = []

    async def handler(job):
        ran.append(int(job.payload))

    replicas = [await replica(handler) for _ in range(3)]
    await asyncio.gather(*(queue.add(f"job{number}", b"%d" % number) for number in range(100) for queue in replicas))
    await all_finished(database)
    assert sorted(ran) == list(range(100))


async def test_a_job_is_given_up_when_its_delays_run_out(database, replica):
    async def handler(job):
        raise TryAgain(f"attempt {job.attempt}") if job.attempt > 1 else KeyError

    await (await replica(handler, [0, 0])).add("job", b"")
    await all_finished(database)
    assert await database.rows("SELECT payload, last_error FROM jobs") == [{"payload": None, "last_error": "attempt 3"}]


async def test_a_retry_waits_for_its_delay(database, replica):
    async def handler(job):
        raise TryAgain("not now")

    await (await replica(handler, [3600])).add("job", b"")
    postponed = "SELECT attempts FROM jobs WHERE due_at > now() + '59 minutes' AND claimed_until IS NULL"
    assert await eventually(lambda: database.rows(postponed)) == [{"attempts": 1}]


async def test_a_claim_lasts_as_long_as_its_replica(database, replica, monkeypatch):
    monkeypatch.setattr(jobs, "CLAIM_SECONDS", 1.5)
    begun, taken_over = asyncio.Event(), []

    async def hang(job):
        begun.set()
        await asyncio.Future()

    async def take_over(job):
        taken_over.append(job.attempt)

    async with Tasks() as tasks:
        first = Jobs(database, "work", hang, ())
        await first.start(tasks)
        await first.add("job", b"")
        await begun.wait()
        await replica(take_over)
        await eventually(lambda: database.rows("SELECT id FROM jobs WHERE claimed_until > due_at + '3.5 seconds'"))
        assert not taken_over
    await all_finished(database)
    assert taken_over == [2]


async def test_a_retry_comes_when_it_is_due_without_a_poll(database, replica, monkeypatch):
    monkeypatch.setattr(jobs, "POLL_SECONDS", 3600)

    async def handler(job):
        raise TryAgain("not now")

    await (await replica(handler, [0.2])).add("job", b"")
    await all_finished(database)


async def test_a_finished_job_is_forgotten_a_month_after_it_was_last_added(database, replica):
    async def handler(job):
        if job.id == "unfinished":
            raise TryAgain("not now")

    queue = await replica(handler, [3600])
    for name in ("old", "repeated", "recent"):
        await queue.add(name, b"")
    await all_finished(database)
    await queue.add("unfinished", b"")
    await database.rows(
        "UPDATE jobs SET kept_since = now() - (CASE id WHEN 'recent' THEN 29 ELSE 31 END) * interval '1 day'"
    )
    await queue.add("repeated", b"")
    await queue.prune()
    left = await database.rows("SELECT id FROM jobs ORDER BY id")
    assert [row["id"] for row in left] == ["recent", "repeated", "unfinished"]
