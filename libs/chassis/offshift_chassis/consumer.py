"""Durable delivery of one type of event to one service: at least once, in any order."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import structlog
from faststream import AckPolicy
from faststream.nats import JStream, NatsMessage, PullSub
from nats.js.api import ConsumerConfig
from pydantic import ValidationError

from offshift_chassis import metrics
from offshift_chassis.bus import Bus, describe
from offshift_chassis.connection import ObjectMissing, reaching_nats
from offshift_contracts import subjects
from offshift_contracts.envelope import Record
from offshift_contracts.message import Event
from offshift_contracts.problems import Unavailable

log = structlog.get_logger()
EventT = TypeVar("EventT", bound=Event)

# How soon another replica gets an event whose handler has died.
ACK_WAIT_SECONDS = 6
LONGEST_RETRY_SECONDS = 30


class HandBack(Exception):
    """Raised by a handler that has no room now: any replica gets the event again at once."""


async def consume(
    bus: Bus,
    event_type: type[EventT],
    handler: Callable[[EventT, Record], Awaitable[None]],
    *,
    at_once: int = 16,
    sender: str = "sessions",
    part: str = "",
    ready: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """Give `handler` each such event until it returns without an error. It may take as long as it needs.

    Two parts of one service that both need every event of a type each give their name as `part`.
    After each event, the next is fetched only once `ready` has returned.
    """
    durable = "-".join(filter(None, (bus.name, part, event_type.message_name)))
    subject = subjects.event(sender, event_type.message_name, "*")
    room = asyncio.Semaphore(at_once - 1)

    async def handle(message: NatsMessage) -> None:
        try:
            record = Record.model_validate_json(await bus.unpack(message))
            event = record.read()
        except ValidationError as error:
            return await _park(bus, message, describe(error))
        except ObjectMissing as error:
            return await _park(bus, message, error.detail)
        if not isinstance(event, event_type):
            return await _park(bus, message, f"{record.type} is not a version that this service knows")
        with structlog.contextvars.bound_contextvars(session=record.subject):
            return await handler(event, record)

    async def deliver(message: NatsMessage) -> None:
        heartbeat = bus.connection.tasks.spawn(_show_progress(message))
        delay: float | None = None
        try:
            await handle(message)
        except HandBack:
            delay = 0
        except Exception as error:
            log.warning("event_failed", consumer=durable, error=str(error), exc_info=not isinstance(error, Unavailable))
            delay = min(0.1 * 2 ** min(message.raw_message.metadata.num_delivered, 10), LONGEST_RETRY_SECONDS)
        finally:
            heartbeat.cancel()
            room.release()
        with suppress(Unavailable):
            async with reaching_nats(2):
                await (message.ack() if delay is None else message.nack(delay=delay))

    async def receive(message: NatsMessage) -> None:
        bus.connection.tasks.spawn(deliver(message))
        # The next event is fetched only when this returns, so none waits here while another replica has room.
        await room.acquire()
        if ready:
            await ready()

    # With `name`, the filter is part of the request's subject, where bus rights can hold it.
    config = ConsumerConfig(name=durable, durable_name=durable, filter_subject=subject, ack_wait=ACK_WAIT_SECONDS)
    await bus.connection.declare(lambda: bus.connection.jetstream.add_consumer(subjects.EVENT_STREAM, config))
    subscriber = bus.connection.broker.subscriber(
        subject,
        durable=durable,
        stream=JStream(subjects.EVENT_STREAM, declare=False),
        pull_sub=PullSub(batch_size=1, timeout=ACK_WAIT_SECONDS),
        ack_policy=AckPolicy.MANUAL,
        no_reply=True,
        inbox_prefix=f"{subjects.inbox(bus.sender)}.".encode(),
    )
    subscriber(receive)
    await bus.connection.until_done(subscriber.start)


async def _show_progress(message: NatsMessage) -> None:
    while True:
        await asyncio.sleep(ACK_WAIT_SECONDS / 3)
        with suppress(Unavailable):
            async with reaching_nats(2):
                await message.in_progress()


async def _park(bus: Bus, message: NatsMessage, reason: str) -> None:
    """Keep an unreadable message on `offshift.<service>.event.parked.<its number in the stream>`."""
    number = str(message.raw_message.metadata.sequence.stream)
    await bus.publish_event("parked", number, f"{bus.name}-parked-{number}", bytes(message.body))
    metrics.PARKED.labels(bus.name).inc()
    log.error("event_parked", subject=message.raw_message.subject, number=number, reason=reason)
