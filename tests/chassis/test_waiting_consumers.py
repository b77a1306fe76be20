import asyncio
from datetime import UTC, datetime

from offshift_chassis import chain, connection, consumer
from offshift_chassis.tasks import when_available
from offshift_contracts import subjects
from offshift_contracts.events import TurnStarted
from offshift_contracts.message import Stamp


async def test_a_consumer_that_was_waiting_when_the_stream_was_lost_asks_again(connect, monkeypatch):
    monkeypatch.setattr(connection, "STORAGE_CHECK_SECONDS", 0.1)
    monkeypatch.setattr(consumer, "PULL_SECONDS", 3600)
    bus, delivered = (await connect("sessions")).bus, asyncio.Queue()
    stamp = Stamp(datetime.now(UTC), "test", "test")
    [line], _ = chain.link("/sessions", "one", 0, chain.GENESIS, stamp, [TurnStarted(prompt="p", turn=1)])
    await consumer.consume(bus, TurnStarted, lambda event, record: delivered.put(record.id))
    await bus.connection.jetstream.delete_stream(subjects.EVENT_STREAM)
    await when_available(lambda: bus.publish_event("turn_started", "one", "one-1", line))
    assert await asyncio.wait_for(delivered.get(), 30) == "one-1"
