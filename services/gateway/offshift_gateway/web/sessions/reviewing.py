"""A session's changes, and publishing those that a person chooses."""

import asyncio
from urllib.parse import quote, unquote

from fastapi import APIRouter, Request, Response

from offshift_contracts.commands import GetSession, PublishAgain
from offshift_contracts.ids import Id
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Review
from offshift_contracts.work import Diff, GetDiff
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.rendering import page
from offshift_gateway.web.sessions.highlighting import Highlighter, visible
from offshift_gateway.web.sessions.patches import File, files_of, is_cut
from offshift_gateway.web.sessions.showing import Showing

PAGE_LINES = 6000
FILE_LINES = 2000
ALONE_LINES = 30_000


def _shown(files: list[File], is_alone: bool) -> set[str]:
    """The files whose lines fit on the page."""
    shown, left = set(), ALONE_LINES if is_alone else PAGE_LINES
    for file in files:
        if (lines := sum(len(hunk.lines) for hunk in file.hunks)) <= (left if is_alone else min(left, FILE_LINES)):
            shown.add(file.path)
            left -= lines
    return shown


def reviewing(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/sessions/{session}"), parts.bus

    @router.get("/changes")
    async def show(request: Request, session: Id, file: str = "") -> Response:
        showing = await Showing.of(bus, request.state.visitor, session)
        diff = await bus.ask(GetDiff(session=session), timeout=30) if showing.view.changes.files else Diff(patch="")

        def render() -> Response:
            files = [each for each in files_of(diff.patch) if file in ("", each.path)]
            values = {"files": files, "shown": _shown(files, bool(file)), "is_alone": bool(file)}
            values |= {"snapshot": diff.snapshot, "is_cut": is_cut(diff.patch)}
            tools = {"highlight": Highlighter(), "visible": visible, "quote": quote}
            return page(request, "session/changes.html", **showing.values, **values, **tools)

        return await asyncio.to_thread(render)

    @router.get("/changes.patch")
    async def download(request: Request, session: Id) -> Response:
        await bus.ask(GetSession(person=request.user, session=session))
        diff = await bus.ask(GetDiff(session=session, binary=True), timeout=30)
        return Response(diff.content, media_type="text/plain")

    @router.post("/publish")
    async def publish(request: Request, session: Id) -> Response:
        form = await read_form(request)
        # Quoted, since a browser would change a line end in a name.
        if not (files := tuple(map(unquote, form.getlist("file")))):
            raise Refusal("no_files", "choose at least one file")
        review = Review(snapshot=form.text("snapshot"), files=None if str(len(files)) == form.text("all") else files)
        await bus.ask(
            PublishAgain(person=request.user, session=session, prompt=form.id_for(request.user), review=review)
        )
        return done(request, f"/sessions/{session}")

    return router
