"""Exporting logs, looking back into one, and erasing a session's content."""

from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, Field, StringConstraints

from offshift_contracts.commands import PersonRequest, SessionRequest
from offshift_contracts.events import SessionEvent
from offshift_contracts.ids import Id
from offshift_contracts.message import Model, Reply, Request
from offshift_contracts.views import SessionView

# The services that keep logs. Each answers `ExportLogs`.
AUDITED = ("projects", "sessions", "evaluations")
ERASED = "[erased]"

Position = Annotated[int, Field(ge=1, lt=2**62)]
Positions = Annotated[tuple[Position, ...], Field(min_length=1, max_length=10_000)]
Days = Annotated[float, Field(gt=0, le=36_500)]
Reason = Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00-\x1f]*$")]


class Selection(Model):
    """What an export is of. Every part that is given must hold."""

    session: Id | None = None
    project_id: Id | None = None
    person: Id | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


class Bookmark(Model):
    """Where a service's next page starts: in `log` after `position`, or with no position in the log after it."""

    page: int = 1
    log: str = ""
    position: int | None = None


class ExportPage(Reply):
    """A signed index, then the records that it lists, one a line."""

    lines: str
    next: Bookmark | None


class AuditRequest(Request[ExportPage]):
    topic = "audit"


class ExportLogs(AuditRequest):
    """Sent to each of `services` in turn."""

    person: Id
    export: Id
    services: tuple[str, ...]
    selection: Selection
    start: Bookmark = Bookmark()


class GetSessionAt(SessionRequest[SessionView]):
    """The session as it was just after the event at this position."""

    position: Position


class Milestone(Model):
    position: int
    time: datetime
    name: str = Field(description="Such as `prompt_settled`.")
    actor: str
    erased: bool


class Timeline(Reply):
    milestones: tuple[Milestone, ...]
    end: int = Field(description="The position of the log's last event.")


class GetTimeline(SessionRequest[Timeline]):
    """The lifecycle events after this position: all but the transcript."""

    after: Annotated[int, Field(ge=0, lt=2**62)] = 0
    limit: Annotated[int, Field(ge=1, le=1000)] = 1000


class ContentErased(SessionEvent):
    """From `first` to `last`, each event's data became its entry in `remains`, or else its type's in `blanks`."""

    first: int
    last: int
    remains: dict[int, str] = Field(description="By position, as JSON: what rebuilding the state still needs.")
    blanks: dict[str, str] = Field(description="By type, as JSON.")
    reason: str


class Erased(Model):
    session: Id
    events: int = Field(description="How many lost their content now.")
    branch: str | None = Field(description="What the session had pushed. It is not erased.")


class Erasures(Reply):
    sessions: tuple[Erased, ...]
    next: Id | None = Field(default=None, description="Ask again with this as `after`, until it is null.")


class EraseSession(SessionRequest[Erasures]):
    """Erase these events and their copies, or all. Either way the saved work goes, and the session is closed."""

    positions: Positions | None = None
    reason: Reason = ""


class EraseOldSessions(PersonRequest[Erasures]):
    """Erase some of the sessions in which nothing has happened for this long."""

    days: Days
    after: Id | None = None
    reason: Reason = ""
