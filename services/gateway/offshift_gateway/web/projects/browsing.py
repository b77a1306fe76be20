"""The live view of a session's browser, and recordings."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from offshift_contracts import browser
from offshift_contracts.ids import Id
from offshift_contracts.problems import Refusal
from offshift_gateway.routes.browsers import PATIENCE_SECONDS, live_routes, recording_routes
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.rendering import page
from offshift_gateway.web.sessions.showing import Showing

# The API's own routes for frames, gestures and artifacts, here behind the sign-in cookie.
CALLS = "/calls"


def browsing(parts: Parts) -> APIRouter:
    router, bus = APIRouter(), parts.bus
    for routes in (live_routes, recording_routes):
        router.include_router(routes(bus), prefix=CALLS)

    @router.get("/sessions/{session}/browser")
    async def show(request: Request, session: Id) -> Response:
        showing = await Showing.of(bus, request.state.visitor, session)
        live = await bus.ask(browser.GetBrowser(person=request.user, session=session))
        kept = await bus.ask(browser.ListRecordings(person=request.user, session=session))
        values = {"browser": live, "recordings": kept.recordings, "width": browser.WIDTH, "height": browser.HEIGHT}
        return page(request, "browser.html", **showing.values, **values)

    @router.post("/sessions/{session}/browser/start")
    async def start(request: Request, session: Id) -> Response:
        once = (await read_form(request)).id_for(request.user)
        await bus.ask(browser.StartBrowser(person=request.user, session=session, start=once), patience=PATIENCE_SECONDS)
        return done(request, f"/sessions/{session}/browser")

    @router.post("/sessions/{session}/browser/stop")
    async def stop(request: Request, session: Id) -> Response:
        await bus.ask(browser.StopBrowser(person=request.user, session=session), patience=PATIENCE_SECONDS)
        return done(request, f"/sessions/{session}/browser")

    async def read(request: Request, recording: str) -> browser.RecordingView:
        return await bus.ask(browser.GetRecording(person=request.user, recording=recording))

    @router.get("/recordings/{recording}")
    async def show_recording(request: Request, recording: Id) -> Response:
        found = await read(request, recording)
        showing = await Showing.of(bus, request.state.visitor, found.session)
        return page(request, "recording.html", **showing.values, recording=found)

    @router.get("/recordings/{recording}/video")
    async def video(request: Request, recording: Id) -> Response:
        """So that a page of many results need not look up each one's video."""
        if not (artifact := (await read(request, recording)).video):
            raise Refusal("no_video", "this recording has no video", HTTPStatus.NOT_FOUND)
        return RedirectResponse(f"{CALLS}/artifacts/{artifact}")

    @router.post("/recordings/{recording}/delete")
    async def delete(request: Request, recording: Id) -> Response:
        found = await read(request, recording)
        await bus.ask(browser.DeleteRecording(person=request.user, recording=recording))
        return done(request, f"/sessions/{found.session}/browser", "The recording is deleted.")

    return router
