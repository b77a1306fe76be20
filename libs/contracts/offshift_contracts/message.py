"""The base of every message: its versioned type, and how an older version is read."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_snake

Data = dict[str, Any]
Upcaster = Callable[[Data], Data]

MESSAGES: dict[str, type["Message"]] = {}
UPCASTERS: dict[str, Upcaster] = {}


class Model(BaseModel):
    """An immutable value. Fields that a newer sender added are ignored."""

    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True, hide_input_in_errors=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Message(Model):
    """A model that travels, as the type `offshift.<topic>.<name>.v<version>`.

    A class that sets `topic` is a family, and its subclasses are the messages.
    """

    topic: ClassVar[str]
    version: ClassVar[int] = 1
    message_name: ClassVar[str]
    message_type: ClassVar[str]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        is_family = "topic" in vars(cls) or not hasattr(cls, "topic") or "[" in cls.__name__
        if not is_family:
            cls.message_name = to_snake(cls.__name__)
            cls.message_type = f"offshift.{cls.topic}.{cls.message_name}.v{cls.version}"
            MESSAGES[cls.message_type] = cls


class Event(Message):
    """Something that happened."""


class Stamp(NamedTuple):
    """When an event was recorded, who caused it, and what did."""

    time: datetime
    actor: str
    cause: str


class Reply(Message):
    topic = "reply"


class Done(Reply):
    """The reply to a request that has nothing to return."""


ReplyT = TypeVar("ReplyT", bound=Reply)


class Request(Message, Generic[ReplyT]):
    """A command or a query, sent to the service that its topic names.

    The sender repeats it until it is answered, so handling it twice must do no harm.
    """


def upcasts(old_type: str) -> Callable[[Upcaster], Upcaster]:
    """Register the function that turns the data of `old_type` into that of its next version."""

    def register(upcaster: Upcaster) -> Upcaster:
        UPCASTERS[old_type] = upcaster
        return upcaster

    return register


def next_version(message_type: str) -> str:
    name, _, version = message_type.rpartition(".v")
    return f"{name}.v{int(version) + 1}"


class Tagged(Model):
    """A message of any type, not yet read."""

    type: str
    data: Data

    @classmethod
    def of(cls, message: Message) -> "Tagged":
        return Tagged(type=message.message_type, data=message.model_dump(mode="json"))

    def read(self) -> Message | None:
        """The message in today's version, or None if this program does not know its type."""
        message_type, data = self.type, self.data
        while message_type in UPCASTERS:
            message_type, data = next_version(message_type), UPCASTERS[message_type](data)
        known = MESSAGES.get(message_type)
        return known.model_validate(data) if known else None
