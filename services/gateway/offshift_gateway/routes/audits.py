"""The routes that export logs, look back into a session, and erase. The logs' services check the person's rights."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import AwareDatetime, Field

from offshift_chassis.bus import Bus
from offshift_contracts import audit
from offshift_contracts.access import Authorize
from offshift_contracts.ids import Id, new_id
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import GetProject
from offshift_contracts.views import SessionView
from offshift_gateway.entrance import JsonRoute
from offshift_gateway.routes.logs import After, JsonLines
from offshift_gateway.schemas import Body

ERASE_SECONDS = 60
PAGE_SECONDS = 10


class Erasure(Body):
    positions: audit.Positions | None = Field(default=None, description="By default, all.")
    reason: audit.Reason = Field(default="", description="It is recorded, and cannot be erased.")


class Retention(Body):
    days: audit.Days
    after: Id | None = Field(default=None, description="The `next` of the answer before.")
    reason: audit.Reason = ""


def audit_routes(bus: Bus) -> APIRouter:
    router = APIRouter(tags=["audit"], route_class=JsonRoute)

    async def pages(asked: audit.ExportLogs) -> AsyncIterator[bytes]:
        for service in asked.services:
            start: audit.Bookmark | None = audit.Bookmark()
            while start:
                page = await bus.ask(asked.but(start=start), to=service, timeout=PAGE_SECONDS)
                yield page.lines.encode() + b"\n"
                start = page.next

    async def export(person: str, services: tuple[str, ...], selection: audit.Selection) -> Response:
        rest = pages(audit.ExportLogs(person=person, export=new_id(), services=services, selection=selection))
        # The first page is read before answering, so that a refusal is a problem and not a broken stream.
        first = await anext(rest)

        async def whole() -> AsyncIterator[bytes]:
            yield first
            async for page in rest:
                yield page

        return JsonLines(whole())

    @router.get("/audit/export", response_class=JsonLines)
    async def export_logs(
        request: Request,
        project: Annotated[str | None, Query(min_length=1, max_length=64, description="Its name.")] = None,
        project_id: Annotated[Id | None, Query(description="For a project that was deleted.")] = None,
        person: Id | None = None,
        since: AwareDatetime | None = None,
        until: AwareDatetime | None = None,
    ) -> Response:
        """Every service's logs, or what of them matches all that is given, for `offshift audit verify`."""
        await bus.ask(Authorize(person=request.user, action="operate"))
        if project and project_id:
            raise Refusal("invalid_request", "give a project's name or its id, not both")
        if project:
            project_id = (await bus.ask(GetProject(person=request.user, project=project))).id
        selection = audit.Selection(project_id=project_id, person=person, since=since, until=until)
        return await export(request.user, audit.AUDITED, selection)

    @router.get("/sessions/{session}/export", response_class=JsonLines)
    async def export_session(
        request: Request, session: Id, since: AwareDatetime | None = None, until: AwareDatetime | None = None
    ) -> Response:
        """The session's log with its signed head, for `offshift audit verify`."""
        return await export(request.user, ("sessions",), audit.Selection(session=session, since=since, until=until))

    @router.get("/sessions/{session}/timeline")
    async def get_timeline(
        request: Request, session: Id, after: After = 0, limit: Annotated[int, Query(ge=1, le=1000)] = 1000
    ) -> audit.Timeline:
        """The session's lifecycle events: all but its transcript."""
        return await bus.ask(audit.GetTimeline(person=request.user, session=session, after=after, limit=limit))

    @router.get("/sessions/{session}/at/{position}")
    async def get_session_at(
        request: Request, session: Id, position: Annotated[int, Path(ge=1, lt=2**62)]
    ) -> SessionView:
        """The session as it was just after the event at this position."""
        return await bus.ask(audit.GetSessionAt(person=request.user, session=session, position=position))

    @router.post("/sessions/{session}/erase")
    async def erase_session(request: Request, session: Id, body: Erasure) -> audit.Erasures:
        """Erase events' content and the saved work for good, and close the session."""
        asked = audit.EraseSession(person=request.user, session=session, **dict(body))
        return await bus.ask(asked, timeout=ERASE_SECONDS)

    @router.post("/audit/erase")
    async def erase_old_sessions(request: Request, body: Retention) -> audit.Erasures:
        """Erase some of the sessions in which nothing has happened for this many days."""
        return await bus.ask(audit.EraseOldSessions(person=request.user, **dict(body)), timeout=ERASE_SECONDS)

    return router
