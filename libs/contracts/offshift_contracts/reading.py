"""Finding sessions, and reading a log from its end."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from offshift_contracts.commands import LogPage, PersonRequest, SessionRequest
from offshift_contracts.ids import Id
from offshift_contracts.message import Reply
from offshift_contracts.views import SessionSummary, Status

SEARCH_CHARACTERS = 500


class FoundSessions(Reply):
    needing: tuple[SessionSummary, ...] = Field(description="Waiting for an answer that the person may give.")
    others: tuple[SessionSummary, ...]
    has_more: bool


class FindSessions(PersonRequest[FoundSessions]):
    """Newest first. Only the first page has `needing`, and no page has those among `others`."""

    words: Annotated[str, StringConstraints(max_length=SEARCH_CHARACTERS)] = Field(
        default="", description="Each must be in the title, id, project, repository, branch, agent or owner."
    )
    project: str | None = None
    statuses: tuple[Status, ...] = Field(default=(), description="One whose last prompt failed counts as `failed`.")
    by: Literal["people", "me", "services"] | None = None
    after: Id | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class ReadLogBack(SessionRequest[LogPage]):
    """The last records before the position `before`, oldest first. Fewer come if they are large."""

    before: Annotated[int, Field(ge=1, lt=2**63)]
    records: Annotated[int, Field(ge=1, le=2000)]
