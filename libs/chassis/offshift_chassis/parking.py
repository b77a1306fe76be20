"""Notes of unreadable events, kept in the stream on `offshift.<service>.event.parked.<the event's number>`."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from nats.js.api import RawStreamMsg
from nats.js.errors import APIError, NotFoundError
from pydantic import ValidationError

from offshift_chassis.bus import Bus
from offshift_chassis.connection import reaching_nats
from offshift_contracts import subjects
from offshift_contracts.operating import Parked, ParkedMessage

NAME = "parked"
SUBJECTS = subjects.event("*", NAME, "*")
_AGAIN = "/again/"


class MessageId(NamedTuple):
    """What an event's id in the stream says. One that is sent again names the only consumer that it is for."""

    position: int
    """0 if it does not say."""
    only_for: str

    @classmethod
    def read(cls, text: str) -> "MessageId":
        event, _, again = text.partition(_AGAIN)
        position = event.rpartition("-")[2]
        return cls(int(position) if position.isdecimal() and len(position) < 19 else 0, again.partition("/")[0])


def event_id(log: str, position: int) -> str:
    return f"{log}-{position}"


def id_to_send_again(parked: ParkedMessage) -> str:
    assert parked.position
    return f"{event_id(parked.log, parked.position)}{_AGAIN}{parked.consumer}/{parked.number}"


async def park(bus: Bus, parked: Parked, number: int) -> None:
    await bus.publish_event(NAME, str(number), f"{parked.consumer}-{NAME}-{number}", parked.model_dump_json().encode())


async def next_message(bus: Bus, subject: str, after: int) -> RawStreamMsg | None:
    """The stream's first message on this subject after this number."""
    async with reaching_nats(5):
        try:
            return await bus.connection.jetstream.get_msg(subjects.EVENT_STREAM, after + 1, subject, next=True)
        except NotFoundError:
            return None


async def parked_after(bus: Bus, number: int) -> AsyncIterator[ParkedMessage]:
    while message := await next_message(bus, SUBJECTS, number):
        assert message.seq
        number = message.seq
        try:
            note = Parked.model_validate_json(message.data or b"")
        except ValidationError:
            unknown = dict.fromkeys(("consumer", "sender", "event", "log"), "unknown")
            note = Parked(**unknown, position=None, reason="the note itself cannot be read")
        yield ParkedMessage(**dict(note), number=number, parked_at=message.time)


async def remove(bus: Bus, parked: ParkedMessage) -> None:
    await delete_message(bus, SUBJECTS, parked.number)


async def delete_message(bus: Bus, subject: str, number: int) -> None:
    """Does nothing if someone else just has."""
    async with reaching_nats(5):
        try:
            await bus.connection.jetstream.delete_msg(subjects.EVENT_STREAM, number)
        except APIError:
            if (still := await next_message(bus, subject, number - 1)) and still.seq == number:
                raise
