"""What holds a session up, and the events that a service could not read."""

from datetime import datetime
from typing import Annotated, Generic, Literal

from pydantic import Field, StringConstraints

from offshift_contracts.commands import SessionRequest
from offshift_contracts.ids import Id
from offshift_contracts.message import Done, Model, Reply, ReplyT, Request
from offshift_contracts.views import Status

REASON_CHARACTERS = 500
Reason = Annotated[str, StringConstraints(max_length=REASON_CHARACTERS, pattern=r"^[^\x00]*$")]
Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,200}$")]


class Finding(Model):
    code: str = Field(description="Stable, such as `hosts_full`. A failure has its own code.")
    text: str
    since: datetime | None = None
    advice: str = Field(default="", description="What to do, if anything.")


class Diagnosis(Reply):
    session: str
    status: Status
    findings: tuple[Finding, ...]


class Diagnose(SessionRequest[Diagnosis]):
    pass


class ServiceReport(Request[ReplyT], Generic[ReplyT]):
    topic = "sessions"


class ReportDelay(ServiceReport[Done]):
    """How a service's last attempt at some work for a session went. Sent only once one has failed."""

    session: Id
    work: Word = Field(description="The name of a queue of jobs, or of an event.")
    item: Annotated[str, StringConstraints(max_length=300)]
    state: Literal["retrying", "given_up", "parked", "done"]
    reason: Reason = ""
    at: datetime
    next_attempt: datetime | None = None


class Parked(Model):
    """The stream's note of an event that a consumer could not read. It holds none of the event's content."""

    consumer: Word
    sender: Word
    event: Word
    log: str = Field(description="Such as a session's id.")
    position: int | None = Field(gt=0, lt=2**63, description="Null if the message does not say.")
    reason: Reason


class ParkedMessage(Parked):
    number: int
    parked_at: datetime | None


class ParkedList(Model):
    parked: tuple[ParkedMessage, ...]
    next: int | None = Field(description="Ask again with this as `after`, until it is null.")


class OutboxRequest(Request[ReplyT], Generic[ReplyT]):
    """Sent to any service that keeps logs."""

    topic = "outbox"


class SendAgain(OutboxRequest[Done]):
    """To the event's own sender, which takes it from its log: a note can therefore forge nothing."""

    parked: ParkedMessage
