"""A session's page: its end at once, earlier parts on demand, and the rest as it happens."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic_core import from_json, to_json

from offshift_chassis.chain import is_transcript, position_of
from offshift_contracts.commands import GetSession, ReadLog
from offshift_contracts.ids import Id
from offshift_contracts.problems import Refusal
from offshift_gateway.permits import Permit
from offshift_gateway.routes.logs import After, EventStream
from offshift_gateway.web.errors import NO_PAGE
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.rendering import page, render
from offshift_gateway.web.sessions.showing import Showing
from offshift_gateway.web.sessions.transcript import Transcript

END_RECORDS = 150
EARLIER_RECORDS = 600
# What arrives meanwhile shares the next frame, which bounds what a watcher costs.
FRAME_SECONDS = 0.05


def conversation(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/sessions/{session}"), parts.bus

    async def frames(showing: Showing, read: ReadLog) -> AsyncGenerator[bytes]:
        """A frame's id is where to resume. The page replaces an entry that it is sent again."""
        transcript = Transcript(read.after)

        def frame(**data: object) -> bytes:
            return b"id: %d\ndata: %b\n\n" % (transcript.resume_after, to_json(data))

        async def panels() -> str:
            values = await showing.panel_values()
            return str(render("session/panels.html", path=values["here"], **values))

        yield frame(panels=await panels())
        async with aclosing(parts.watching.follow(read)) as batches:
            async for lines in batches:
                if changes_state := not all(map(is_transcript, lines)):
                    showing = await Showing.of(bus, showing.visitor, read.session)
                entries = transcript.add(lines)
                yield frame(
                    entries=str(await showing.html_of(entries)),
                    panels=await panels() if changes_state else "",
                    is_void=any(entry.kind == "content_erased" for entry in entries),
                )
                await asyncio.sleep(FRAME_SECONDS)

    @router.get("")
    async def show(request: Request, session: Id) -> Response:
        showing = await Showing.of(bus, request.state.visitor, session)
        end = await showing.stretch_before(showing.view.position + 1, END_RECORDS)
        return page(request, "session/conversation.html", end=end, **await showing.panel_values())

    @router.get("/earlier")
    async def earlier(request: Request, session: Id, before: Annotated[int, Query(ge=1, lt=2**62)]) -> Response:
        showing = await Showing.of(bus, request.state.visitor, session)
        stretch = await showing.stretch_before(before, EARLIER_RECORDS)
        return JSONResponse({"entries": stretch.html, "first": stretch.first})

    @router.get("/live")
    async def live(request: Request, session: Id, after: After = 0) -> Response:
        read = ReadLog(person=request.user, session=session, after=after)
        permit = Permit(bus, parts.rights_changes, request.state.proof, read)
        return EventStream(frames(await Showing.of(bus, request.state.visitor, session), read), permit)

    @router.get("/events/{position}")
    async def whole_event(request: Request, session: Id, position: Annotated[int, Path(ge=1, lt=2**62)]) -> Response:
        lines = await (await Showing.of(bus, request.state.visitor, session)).lines_before(position + 1, 1)
        if not lines or position_of(lines[0]) != position:
            raise Refusal(NO_PAGE.code, "the session has no such event", NO_PAGE.status)
        data = from_json(lines[0])["data"]
        return Response(data.get("text") or to_json(data, indent=2), media_type="text/plain")

    @router.get("/preview")
    async def preview(request: Request, session: Id) -> Response:
        await bus.ask(GetSession(person=request.user, session=session))
        address = parts.previews.entry_url(request.state.proof.cookie, session, str(request.state.site.origin))
        if not address:
            detail = "a preview needs a domain of its own; an operator can set OFFSHIFT_PREVIEW_DOMAIN"
            raise Refusal("no_preview_domain", detail, HTTPStatus.CONFLICT)
        return RedirectResponse(address, HTTPStatus.SEE_OTHER)

    return router
