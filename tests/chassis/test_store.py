import asyncio

import pytest
from eventsourcing.persistence import PersistenceError

from offshift_chassis import metrics
from offshift_chassis.consumer import consume
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.store import SNAPSHOT_EVERY, Store
from offshift_contracts import subjects
from offshift_contracts.events import TurnStarted
from offshift_contracts.message import Model
from offshift_contracts.problems import Refusal
from offshift_contracts.transcript import Text
from tests.audit.chains import first_broken


class Count(Model):
    events: int = 0


@pytest.fixture
def open_store(connect, settings):
    async def open_replica(**hooks):
        service = await connect("sessions")
        database = service.open_database(settings)
        logs, outbox = await Logs.open(database), Outbox(database, service.bus)
        await outbox.start()
        store = Store(
            logs, outbox, service.bus, Count(), lambda state, event, stamp: Count(events=state.events + 1), **hooks
        )
        await store.start()
        store.logs, store.bus = logs, service.bus
        return store

    return open_replica


def append(store, *events, log="one"):
    return store.execute(log, lambda state, now: events, actor="test", cause="test")


def next_turn(store):
    return store.execute("one", lambda state, now: [TurnStarted(prompt="p", turn=state.events)], actor="", cause="")


async def test_all_that_is_waiting_shares_a_commit_and_a_refusal_spoils_no_other(open_store):
    def refuse(state, now):
        raise Refusal("no", "no")

    store, commits = await open_store(), metrics.COMMITS.labels("sessions")._value
    before = commits.get()
    waiting = [append(store, Text(text="a"), log=f"log{number % 10}") for number in range(100)]
    *heads, refused = await asyncio.gather(
        *waiting, store.execute("log0", refuse, actor="", cause=""), return_exceptions=True
    )
    assert [head.position for head in heads] == [number // 10 + 1 for number in range(100)]
    assert (refused.code, commits.get() - before) == ("no", 1)


async def test_replicas_decide_on_the_newest_state_and_keep_one_chain(open_store):
    replicas = await asyncio.gather(open_store(), open_store())

    async def work(store):
        for _ in range(30):
            await next_turn(store)

    await asyncio.gather(*map(work, replicas))
    assert [(await store.read("one")).state.events for store in replicas] == [60, 60]
    assert [record.data["turn"] for record in replicas[0].logs.recorder.records("one")] == list(range(60))
    lines, end = await replicas[0].logs.page("one", 0)
    assert (end, first_broken(lines.split(b"\n"))) == (60, None)


async def test_a_snapshot_gives_the_state_that_the_log_gives(open_store):
    store = await open_store()
    await append(store, *[Text(text="a")] * SNAPSHOT_EVERY)
    await append(store, Text(text="b"))
    loaded = await (await open_store()).read("one")
    replayed = store.replay("one")
    assert (loaded.snapshot_at, replayed.snapshot_at) == (SNAPSHOT_EVERY, 0)
    assert (loaded.state, loaded.hash) == (replayed.state, replayed.hash)


async def test_a_snapshot_that_cannot_be_read_is_passed_over(open_store):
    store = await open_store()
    await append(store, *[Text(text="a")] * SNAPSHOT_EVERY)
    await store.logs.database.rows("UPDATE snapshots SET state = 'spoiled'")
    assert (await (await open_store()).read("one")).state.events == SNAPSHOT_EVERY


async def test_a_view_that_fails_for_one_log_fails_no_other_of_its_commit(open_store):
    def project(cursor, changes):
        if "log3" in [change.log for change in changes]:
            raise ValueError("no view of this one")

    store = await open_store(project=project)
    waiting = [append(store, TurnStarted(prompt="p", turn=1), log=f"log{number}") for number in range(8)]
    results = await asyncio.gather(*waiting, return_exceptions=True)
    assert [number for number, result in enumerate(results) if isinstance(result, ValueError)] == [3]
    assert [(await store.read(f"log{number}")).position for number in range(8)] == [1, 1, 1, 0, 1, 1, 1, 1]


async def test_tampering_shows_and_the_table_refuses_it(open_store):
    store = await open_store()
    await append(store, *(Text(text=f'word {number} ,"hash":"') for number in range(4)))
    a, b, c, d = (await store.logs.page("one", 0))[0].split(b"\n")
    assert first_broken([a, b, c, d]) is None
    assert first_broken([a, b.replace(b"word", b"ward"), c, d]) == 2
    assert first_broken([a, b, c.replace(b'"actor":"test"', b'"actor":"else"'), d]) == 3
    assert first_broken([a, c, d]) == first_broken([a, c, b, d]) == 2
    for statement in ("UPDATE events SET state = ''", "DELETE FROM events", "TRUNCATE events"):
        with pytest.raises(PersistenceError, match="append-only"):
            await store.logs.database.rows(statement)


async def test_an_event_is_delivered_again_until_its_handler_succeeds(open_store, connect):
    store, attempts = await open_store(), asyncio.Queue()

    async def handle(event, record):
        attempts.put_nowait(record.id)
        if attempts.qsize() < 3:
            raise OSError("not yet")
        done.set()

    done = asyncio.Event()
    await next_turn(store)
    await consume((await connect("gateway")).bus, TurnStarted, handle)
    await done.wait()
    assert [attempts.get_nowait() for _ in range(3)] == ["one-1"] * 3


async def test_the_outbox_fills_a_stream_that_was_lost(open_store, connect):
    store, delivered = await open_store(), asyncio.Queue()
    await next_turn(store)
    while await store.logs.database.rows("SELECT FROM outbox WHERE relayed_at IS NULL"):
        await asyncio.sleep(0.01)
    await store.bus.connection.jetstream.delete_stream(subjects.EVENT_STREAM)
    await open_store()
    await consume((await connect("gateway")).bus, TurnStarted, lambda event, record: delivered.put(record.id))
    assert await delivered.get() == "one-1"
