"""Who did what in a session, its state at any position, and erasing its content."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from offshift_contracts.audit import EraseSession, GetSessionAt, GetTimeline
from offshift_contracts.ids import Id
from offshift_gateway.routes.audits import ERASE_SECONDS
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.rendering import page
from offshift_gateway.web.sessions.showing import Showing

PAGE_EVENTS = 500
REPLAY_SECONDS = 60


def timeline(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/sessions/{session}"), parts.bus

    @router.get("/timeline")
    async def show(
        request: Request,
        session: Id,
        at: Annotated[int | None, Query(ge=1, lt=2**62)] = None,
        after: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    ) -> Response:
        showing, person = await Showing.of(bus, request.state.visitor, session), request.user
        found = await bus.ask(GetTimeline(person=person, session=session, after=after, limit=PAGE_EVENTS))
        then = showing.view
        if at:
            then = await bus.ask(GetSessionAt(person=person, session=session, position=at), timeout=REPLAY_SECONDS)
        values = {"timeline": found, "then": then, "at": at or found.end, "after": after}
        return page(request, "timeline.html", **showing.values, **values, has_more=len(found.milestones) == PAGE_EVENTS)

    @router.post("/erase")
    async def erase(request: Request, session: Id) -> Response:
        form = await read_form(request)
        chosen = {"positions": form.text("positions").replace(",", " ").split() or None, "reason": form.text("reason")}
        asked = EraseSession.model_validate({"person": request.user, "session": session} | chosen)
        erasures = await bus.ask(asked, timeout=ERASE_SECONDS)
        kept = "".join(f" The branch {each.branch} is not erased." for each in erasures.sessions if each.branch)
        return done(request, f"/sessions/{session}/timeline", f"The content is erased.{kept}")

    return router
