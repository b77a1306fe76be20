"""What projects and people use, and how much they may."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import Field

from offshift_contracts.access import ProjectsRequest
from offshift_contracts.ids import Id
from offshift_contracts.message import Event, Model, Reply
from offshift_contracts.people import DirectoryChange, DirectoryEvent
from offshift_contracts.projects import SessionsQuery

Meter = Literal["sandboxes", "tokens", "browser_minutes"]
Scope = Literal["project", "user"]
Period = Literal["day", "month"]


class Quota(Model):
    limit: Annotated[int, Field(ge=0, lt=2**53)]
    per: Period = Field(default="month", description="Of the calendar, in UTC. Sandboxes count at each moment.")


class SetQuota(DirectoryChange):
    scope: Scope
    name: str
    meter: Meter
    quota: Quota | None = Field(description="Null removes it.")


class QuotaSet(DirectoryEvent):
    scope: Scope
    holder: Id = Field(description="The project's id, or the user.")
    meter: Meter
    quota: Quota | None


class UsageEvent(Event):
    topic = "usage"


class UsageCounted(UsageEvent):
    """One model request or one stretch of a browser's time, charged to a person and a project."""

    meter: Meter
    amount: int
    day: date = Field(description="In UTC.")
    person: Id | None
    project_id: Id | None


class Reading(Model):
    scope: Scope
    name: str
    meter: Meter
    used: int = Field(description="Sandboxes now; the others in the quota's period, or else this month.")
    limit: int | None
    per: Period | None
    resets_at: datetime | None


class UsageReport(Reply):
    usage: tuple[Reading, ...]


class GetUsage(ProjectsRequest[UsageReport]):
    """Of the person and their projects; for an admin, of everyone."""

    person: Id


class MinutesLeft(Reply):
    minutes: int | None = Field(description="Under the tightest quota; null if there is none.")


class UseBrowser(ProjectsRequest[MinutesLeft]):
    """Count a stretch of a browser's time, rounded up to minutes. With 0 seconds, it is refused if none is left."""

    stretch: Id = Field(description="A repeated id counts once.")
    person: Id
    project_id: Id | None
    seconds: Annotated[float, Field(ge=0, le=10**7)]


class SandboxCounts(Reply):
    by_project: dict[str, int]
    by_user: dict[str, int]


class CountSandboxes(SessionsQuery[SandboxCounts]):
    pass
