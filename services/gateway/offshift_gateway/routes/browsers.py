"""The routes of sandboxes' browsers, their recordings, and projects' test accounts. The services check the rights."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import ConfigDict, Field

from offshift_chassis.bus import Bus
from offshift_contracts import accounts, browser
from offshift_contracts.access import Secret
from offshift_contracts.accounts import AccountView, SignInForm, StorageState
from offshift_contracts.boots import Name
from offshift_contracts.browser import BrowserView
from offshift_contracts.ids import Id, derived_id
from offshift_gateway.artifacts import MEDIA_TYPES, artifact_response
from offshift_gateway.entrance import JsonRoute
from offshift_gateway.schemas import Body
from offshift_gateway.senders import SentBy

PATIENCE_SECONDS = 2 * browser.START_SECONDS
_BYTES: dict[str, Any] = {"content": {media_type: {} for media_type in MEDIA_TYPES}}


class NewAccount(SignInForm):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    password: Secret


class NewStorageState(StorageState):
    model_config = ConfigDict(defer_build=False)


class Gestures(Body):
    gestures: Annotated[tuple[browser.Gesture, ...], Field(max_length=browser.MOST_GESTURES)]


def browser_routes(bus: Bus) -> APIRouter:
    router = APIRouter(tags=["browser"])
    for part in (live_routes, recording_routes, _account_routes):
        router.include_router(part(bus))
    return router


def live_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/sessions/{session}/browser", route_class=JsonRoute)

    @router.get("")
    async def get_browser(request: Request, session: Id) -> BrowserView:
        return await bus.ask(browser.GetBrowser(person=request.user, session=session))

    @router.put("")
    async def start_browser(sender: SentBy, session: Id) -> BrowserView:
        """One that is running is reused. Unless the sandbox is ready: 409 `sandbox_not_ready`."""
        start = derived_id(*sender)
        command = browser.StartBrowser(person=sender.person, session=session, start=start)
        return await bus.ask(command, patience=PATIENCE_SECONDS)

    @router.delete("")
    async def stop_browser(request: Request, session: Id) -> BrowserView:
        """This completes its recordings and stops its minutes."""
        return await bus.ask(browser.StopBrowser(person=request.user, session=session), patience=PATIENCE_SECONDS)

    @router.post("/sign-in")
    async def sign_in(sender: SentBy, session: Id) -> browser.SignInResult:
        """Sign in with the project's test account now. This starts the browser."""
        key = derived_id(*sender)
        command = browser.SignIn(person=sender.person, session=session, request=key)
        return await bus.ask(command, patience=PATIENCE_SECONDS)

    @router.get("/frame")
    async def get_frame(
        request: Request,
        session: Id,
        after: Annotated[int, Query(ge=0, lt=2**53, description="The number of the frame that you have.")] = 0,
        wait: Annotated[float, Query(ge=0, le=25, description="How many seconds to wait for another.")] = 10,
    ) -> browser.Frame:
        """The live view."""
        query = browser.GetFrame(person=request.user, session=session, after=after, wait=wait)
        return await bus.ask(query, timeout=wait + 5, patience=wait + 15)

    @router.put("/driver")
    async def take_over(request: Request, session: Id) -> BrowserView:
        """Until you give it back, tool calls are refused and nothing is recorded."""
        return await bus.ask(browser.TakeOver(person=request.user, session=session), timeout=10)

    @router.delete("/driver")
    async def give_back(request: Request, session: Id) -> BrowserView:
        return await bus.ask(browser.TakeOver(person=request.user, session=session, drive=False), timeout=10)

    @router.post("/gestures", status_code=HTTPStatus.NO_CONTENT)
    async def send_gestures(sender: SentBy, session: Id, body: Gestures) -> None:
        """Use the mouse and the keys of a browser that you have taken over."""
        key = derived_id(*sender)
        command = browser.SendGestures(person=sender.person, session=session, request=key, gestures=body.gestures)
        await bus.ask(command, patience=PATIENCE_SECONDS)

    @router.post("/saved-sign-in", status_code=HTTPStatus.NO_CONTENT)
    async def save_sign_in(request: Request, session: Id) -> None:
        """Keep the sign-in of a browser that you have taken over, for the project's later ones."""
        await bus.ask(browser.SaveSignIn(person=request.user, session=session))

    return router


def recording_routes(bus: Bus) -> APIRouter:
    router = APIRouter(route_class=JsonRoute)

    @router.get("/sessions/{session}/recordings")
    async def list_recordings(request: Request, session: Id) -> browser.RecordingList:
        return await bus.ask(browser.ListRecordings(person=request.user, session=session))

    @router.get("/recordings/{recording}")
    async def get_recording(request: Request, recording: Id) -> browser.RecordingView:
        return await bus.ask(browser.GetRecording(person=request.user, recording=recording))

    @router.delete("/recordings/{recording}", status_code=HTTPStatus.NO_CONTENT)
    async def delete_recording(request: Request, recording: Id) -> None:
        await bus.ask(browser.DeleteRecording(person=request.user, recording=recording))

    @router.get("/artifacts/{artifact}", response_class=Response, responses={200: _BYTES, 206: _BYTES})
    async def get_artifact(
        request: Request, artifact: Id, wanted: Annotated[str | None, Header(alias="Range")] = None
    ) -> Response:
        """A screenshot, a video or a PDF."""
        return await artifact_response(bus, request.user, artifact, wanted)

    return router


def _account_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/projects/{project}/account", route_class=JsonRoute)

    @router.get("")
    async def get_account(request: Request, project: Name) -> AccountView:
        return await bus.ask(accounts.GetAccount(person=request.user, project=project))

    @router.put("")
    async def set_account(request: Request, project: Name, body: NewAccount) -> AccountView:
        """This drops the saved sign-in."""
        form = SignInForm(**body.model_dump(exclude={"password"}))
        return await bus.ask(
            accounts.SetAccount(person=request.user, project=project, form=form, password=body.password)
        )

    @router.put("/state")
    async def set_storage_state(request: Request, project: Name, body: NewStorageState) -> AccountView:
        """Upload a sign-in that was made elsewhere, as for single sign-on."""
        return await bus.ask(accounts.SetStorageState(person=request.user, project=project, state=body))

    @router.delete("")
    async def remove_account(request: Request, project: Name) -> AccountView:
        return await bus.ask(accounts.RemoveAccount(person=request.user, project=project))

    return router
