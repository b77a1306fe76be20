"""Messages as CloudEvents, in the structured JSON format."""

from datetime import datetime

from pydantic import Field

from offshift_contracts.ids import new_id
from offshift_contracts.message import Message, Tagged

CONTENT_TYPE = "application/cloudevents+json"
BATCH_CONTENT_TYPE = "application/cloudevents-batch+json"


class Envelope(Tagged):
    specversion: str = "1.0"
    id: str
    source: str


class Record(Envelope):
    """An event as a log holds it. `subject` names the log, such as a session's id."""

    subject: str
    position: int
    time: datetime
    actor: str
    cause: str
    digest: str
    hash: str
    salt: str
    erased: int | None = Field(default=None, description="The position of the erasure that took its content.")


def encode(message: Message, sender: str) -> bytes:
    head = f'{{"specversion":"1.0","id":"{new_id()}","source":"/{sender}","type":"{message.message_type}","data":'
    return b"".join((head.encode(), message.__pydantic_serializer__.to_json(message), b"}"))
