"""Durable delivery of one type of event to one service: at least once, in any order."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from faststream import AckPolicy
from faststream.nats import JStream, NatsMessage, PullSub
from nats.js.api import ConsumerConfig
from pydantic import ValidationError

from offshift_chassis import delays, metrics, parking
from offshift_chassis.bus import Bus, describe
from offshift_chassis.connection import ObjectMissing, trying_nats
from offshift_contracts import subjects
from offshift_contracts.envelope import Record
from offshift_contracts.message import Event
from offshift_contracts.operating import Parked
from offshift_contracts.problems import Unavailable

log = structlog.get_logger()
EventT = TypeVar("EventT", bound=Event)

# How soon another replica gets an event whose handler has died.
ACK_WAIT_SECONDS = 6
LONGEST_RETRY_SECONDS = 30
# A reconnection ends the wait for an event. Only a cluster can lose the request without one, so there it is short.
PULL_SECONDS = 30


class HandBack(Exception):
    """Raised by a handler that has no room now: any replica gets the event again at once."""


def consumer_name(service: str, event: str, part: str = "") -> str:
    return "-".join(filter(None, (service, part, event)))


class _Delivery:
    """One attempt at one event, and who is told how it ended."""

    def __init__(self, bus: Bus, message: NatsMessage, consumer: str, sender: str, event: str) -> None:
        self._bus, self.message, self._consumer, self._sender, self._event = bus, message, consumer, sender, event
        self._attempt = message.raw_message.metadata.num_delivered
        self.id = parking.MessageId.read(message.headers.get("Nats-Msg-Id", ""))
        self.log = message.raw_message.subject.rpartition(".")[2]
        self.is_of_session = sender == "sessions"

    def handled(self) -> None:
        metrics.DELIVERIES.labels(self._bus.name, "handled").inc()
        if self._attempt > 1 or self.id.only_for:
            self._report("done")

    def failed(self, error: Exception) -> float:
        """The seconds until the next attempt."""
        expected = isinstance(error, Unavailable)
        delay: float = min(0.1 * 2 ** min(self._attempt, 10), LONGEST_RETRY_SECONDS)
        log.warning("event_failed", consumer=self._consumer, error=str(error), exc_info=not expected)
        metrics.DELIVERIES.labels(self._bus.name, "failed").inc()
        self._report("retrying", str(error) if expected else type(error).__name__, delay)
        return delay

    async def park(self, reason: str) -> None:
        number = self.message.raw_message.metadata.sequence.stream
        note = Parked(
            consumer=self._consumer,
            sender=self._sender,
            event=self._event,
            log=self.log,
            position=self.id.position or None,
            reason=delays.fitted(reason),
        )
        await parking.park(self._bus, note, number)
        log.error("event_parked", consumer=self._consumer, reason=reason)
        metrics.DELIVERIES.labels(self._bus.name, "parked").inc()
        self._report("parked", reason)

    def _report(self, state: delays.State, reason: str = "", retry_in: float | None = None) -> None:
        if self.is_of_session:
            item = f"{self._consumer}/{self.id.position}"
            delays.report_delay(self._bus, self.log, self._event, item, state, reason, retry_in)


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
    durable = consumer_name(bus.name, event_type.message_name, part)
    subject = subjects.event(sender, event_type.message_name, "*")
    room = asyncio.Semaphore(at_once - 1)
    for result in ("handled", "failed", "parked"):
        metrics.DELIVERIES.labels(bus.name, result)

    async def handle(delivery: _Delivery) -> None:
        try:
            record = Record.model_validate_json(await bus.unpack(delivery.message.raw_message))
            event = record.read()
        except ValidationError as error:
            return await delivery.park(describe(error).removeprefix(": "))
        except ObjectMissing as error:
            return await delivery.park(error.detail)
        if not isinstance(event, event_type):
            return await delivery.park(f"{record.type} is not a version that this service knows")
        await handler(event, record)
        return delivery.handled()

    async def deliver(message: NatsMessage) -> None:
        delivery = _Delivery(bus, message, durable, sender, event_type.message_name)
        structlog.contextvars.bind_contextvars(**{"session" if delivery.is_of_session else "log": delivery.log})
        heartbeat = bus.connection.tasks.spawn(_show_progress(message))
        delay: float | None = None
        try:
            if delivery.id.only_for in ("", durable):
                await handle(delivery)
        except HandBack:
            delay = 0
        except Exception as error:
            delay = delivery.failed(error)
        finally:
            heartbeat.cancel()
            room.release()
        async with trying_nats(2):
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
        pull_sub=PullSub(batch_size=1, timeout=ACK_WAIT_SECONDS if bus.connection.is_cluster else PULL_SECONDS),
        ack_policy=AckPolicy.MANUAL,
        no_reply=True,
        inbox_prefix=f"{subjects.inbox(bus.sender)}.".encode(),
    )
    subscriber(receive)
    await bus.connection.until_done(subscriber.start)


async def _show_progress(message: NatsMessage) -> None:
    while True:
        await asyncio.sleep(ACK_WAIT_SECONDS / 3)
        async with trying_nats(2):
            await message.in_progress()
