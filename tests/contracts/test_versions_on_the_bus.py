"""Old and new versions meet on real PostgreSQL and NATS."""

import asyncio
import json

import pytest

from offshift_chassis import parking
from offshift_chassis.consumer import consume
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.service import connected
from offshift_chassis.store import Store
from offshift_contracts import subjects
from offshift_contracts.message import MESSAGES, UPCASTERS, Event, Model, upcasts
from offshift_contracts.operating import SendAgain
from offshift_contracts.problems import Refusal
from tests.harness import eventually


class ParcelEvent(Event):
    topic = "test"


class Load(Model):
    grams: int = 0


@pytest.fixture(autouse=True)
def own_types():
    """Defining a message registers it for the whole process."""
    before = dict(MESSAGES), dict(UPCASTERS)
    yield
    for registry, kept in zip((MESSAGES, UPCASTERS), before, strict=True):
        registry.clear()
        registry.update(kept)


async def open_store(service, settings, evolve=lambda state, event, stamp: state):
    database = service.open_database(settings)
    logs, outbox = await Logs.open(database), Outbox(database, service.bus)
    await outbox.start()
    store = Store(logs, outbox, service.bus, Load(), evolve)
    await store.start()
    return store, logs


async def append(store, event):
    return await store.execute("van", lambda state, now: [event], actor="test", cause="test")


async def subscribe(service, event_type):
    received = asyncio.Queue()

    async def handle(event, record):
        received.put_nowait(event)

    await consume(service.bus, event_type, handle, sender="depot")
    return received


def first_version():
    class ParcelWeighed(ParcelEvent):
        kilograms: int

    return ParcelWeighed


def second_version():
    class ParcelWeighed(ParcelEvent):
        version = 2

        grams: int

    upcasts("offshift.test.parcel_weighed.v1")(lambda data: {"grams": data["kilograms"] * 1000})
    return ParcelWeighed


async def test_an_event_stored_as_v1_replays_through_its_upcaster_and_keeps_its_bytes(settings, connect):
    async with connected("depot", settings) as old_release:
        store, logs = await open_store(old_release, settings)
        await append(store, first_version()(kilograms=2))
        stored, _ = await logs.page("van", 0)
    assert json.loads(stored)["data"] == {"kilograms": 2}

    del MESSAGES["offshift.test.parcel_weighed.v1"]
    weighed = second_version()
    store, logs = await open_store(
        await connect("depot"), settings, lambda load, e, _: Load(grams=load.grams + e.grams)
    )
    assert (await store.read("van")).state == Load(grams=2000)
    assert (await append(store, weighed(grams=5))).state == Load(grams=2005)
    assert (await logs.page("van", 0))[0].splitlines()[0] == stored

    received = await subscribe(await connect("billing"), weighed)
    assert {(await received.get()).grams, (await received.get()).grams} == {2000, 5}


async def test_a_subscriber_ignores_a_newer_publishers_extra_fields(settings, connect):
    class ParcelWeighed(ParcelEvent):
        kilograms: int
        fragile: bool = False

    known = first_version()
    received = await subscribe(await connect("billing"), known)
    depot = await connect("depot")
    store, logs = await open_store(depot, settings)
    await append(store, ParcelWeighed(kilograms=3, fragile=True))
    assert await received.get() == known(kilograms=3)

    record = json.loads((await logs.page("van", 0))[0])
    assert record["data"]["fragile"]
    await depot.bus.publish_event("parcel_weighed", "van", "again", json.dumps(record | {"traceparent": "x"}).encode())
    assert await received.get() == known(kilograms=3)


async def test_unreadable_events_are_parked_and_the_next_is_handled(settings, connect):
    weighed = first_version()
    billing, depot = await connect("billing"), await connect("depot")
    received = await subscribe(billing, weighed)
    store, logs = await open_store(depot, settings)
    await append(store, weighed(kilograms=1))
    assert await received.get() == weighed(kilograms=1)

    record = json.loads((await logs.page("van", 0))[0])
    changes = [{"data": {"kilograms": "heavy"}}, {"type": "offshift.test.parcel_weighed.v9"}]
    unreadable = [b"\xff not JSON", *(json.dumps(record | change).encode() for change in changes)]
    for number, body in enumerate(unreadable):
        await depot.bus.publish_event("parcel_weighed", "van", f"bad-{number}", body)
    await append(store, weighed(kilograms=2))
    assert await received.get() == weighed(kilograms=2)

    async def all_are_parked():
        notes = [note async for note in parking.parked_after(billing.bus, 0)]
        return len(notes) == len(unreadable) and notes

    notes = await eventually(all_are_parked)
    assert {(note.consumer, note.sender, note.log) for note in notes} == {("billing-parcel_weighed", "depot", "van")}
    assert "heavy" not in str(notes)
    jetstream = billing.bus.connection.jetstream

    async def all_are_acknowledged():
        consumer = await jetstream.consumer_info(subjects.EVENT_STREAM, "billing-parcel_weighed")
        return consumer.num_ack_pending == consumer.num_pending == 0

    await eventually(all_are_acknowledged)
    assert received.empty()


async def test_a_parked_event_is_sent_again_from_the_log_to_its_consumer_alone(settings, connect):
    weighed = first_version()
    billing, stock, depot, gateway = [await connect(name) for name in ("billing", "stock", "depot", "gateway")]
    billed, stocked = await subscribe(billing, weighed), await subscribe(stock, weighed)
    store, _ = await open_store(depot, settings)
    await depot.bus.serve()

    async def notes():
        found = {note.consumer: note async for note in parking.parked_after(gateway.bus, 0)}
        return len(found) == 2 and found

    # Damaged on its way: the stream drops the whole event as a repeat of this.
    await depot.bus.publish_event("parcel_weighed", "van", "van-1", b"{")
    await append(store, weighed(kilograms=1))
    note = (await eventually(notes))["billing-parcel_weighed"]
    with pytest.raises(Refusal, match="no such event"):
        await gateway.bus.ask(SendAgain(parked=note.but(event="parcel_paid")), to="depot")
    with pytest.raises(Refusal, match="may not send"):
        await billing.bus.ask(SendAgain(parked=note), to="depot")
    for _ in range(2):
        await gateway.bus.ask(SendAgain(parked=note), to="depot")
    assert await billed.get() == weighed(kilograms=1)

    await append(store, weighed(kilograms=2))
    assert [await billed.get(), await stocked.get()] == [weighed(kilograms=2)] * 2
    for _ in range(2):
        await parking.remove(gateway.bus, note)
    assert [left.consumer async for left in parking.parked_after(gateway.bus, 0)] == ["stock-parcel_weighed"]
