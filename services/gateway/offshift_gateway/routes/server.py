"""The routes about the server as a whole: keys, the execution switch, views, and the callback secret."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response

from offshift_chassis.bus import Bus
from offshift_contracts.access import KeyList, KeyName, ListKeys, RemoveKey, RotateMasterKey, SetKey
from offshift_contracts.commands import GetExecution, Line, RebuildViews, SwitchExecution
from offshift_contracts.views import ExecutionView
from offshift_gateway.callbacks import Callbacks
from offshift_gateway.entrance import JsonRoute
from offshift_gateway.schemas import CallbackSecret, NewKey, Switch


def server_routes(bus: Bus, callbacks: Callbacks) -> APIRouter:
    router = APIRouter(tags=["server"], route_class=JsonRoute)

    @router.get("/keys")
    async def list_keys(request: Request) -> KeyList:
        """Which keys are set. Their values cannot be read."""
        return await bus.ask(ListKeys(person=request.user))

    @router.put("/keys/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def set_key(request: Request, name: KeyName, body: NewKey) -> None:
        await bus.ask(SetKey(person=request.user, name=name, host=body.host, value=body.value))

    @router.delete("/keys/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_key(request: Request, name: KeyName, host: Line | None = None) -> None:
        await bus.ask(RemoveKey(person=request.user, name=name, host=host))

    @router.post("/master-key/rotate", status_code=HTTPStatus.NO_CONTENT)
    async def rotate_master_key(request: Request) -> None:
        """Encrypt every key and secret with a new master key. Checkpoints stay readable."""
        await bus.ask(RotateMasterKey(person=request.user), timeout=20)

    @router.get("/execution")
    async def get_execution(request: Request) -> ExecutionView:
        return await bus.ask(GetExecution(person=request.user))

    @router.put("/execution")
    async def switch_execution(request: Request, body: Switch) -> ExecutionView:
        """While execution is disabled, nothing new starts or resumes, and callers are told the reason."""
        return await bus.ask(SwitchExecution(person=request.user, disabled=body.disabled, reason=body.reason))

    @router.post("/views/rebuild", status_code=HTTPStatus.NO_CONTENT)
    async def rebuild_views(request: Request) -> None:
        """Drop every view and build it again from the logs."""
        for service in ("sessions", "projects", "evaluations"):
            await bus.ask(RebuildViews(person=request.user), to=service, timeout=600)

    @router.get("/callback-secret")
    async def get_callback_secret(request: Request, response: Response) -> CallbackSecret:
        """The secret that signs the callbacks of this person's prompts."""
        response.headers["Cache-Control"] = "no-store"
        return CallbackSecret(secret=callbacks.signing_secret(request.user))

    return router
