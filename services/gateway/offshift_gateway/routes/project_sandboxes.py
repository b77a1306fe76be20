"""The routes of a project's own sandbox. The projects service checks the person's rights."""

from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from offshift_chassis.bus import Bus
from offshift_contracts import project_sandbox as requests
from offshift_contracts.boots import Name
from offshift_contracts.commands import PromptText
from offshift_contracts.ids import Id, derived_id
from offshift_contracts.project_sandbox import ProjectSandboxView
from offshift_gateway.entrance import JsonRoute
from offshift_gateway.schemas import Body
from offshift_gateway.senders import Sender, SentBy


class NewBoot(Body):
    fresh: bool = Field(default=False, description="Leave out a fix that is not yet published.")


class NewHelp(Body):
    hint: PromptText | None = Field(default=None, description="Added to what the helper is told.")


class Acceptance(Body):
    fix: Id = Field(description="The repair session whose diff you have read.")


def sandbox_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/projects/{project}/sandbox", tags=["projects"], route_class=JsonRoute)

    async def change(
        command: type[requests.ChangeProjectSandbox], sender: Sender, project: str, **fields: Any
    ) -> ProjectSandboxView:
        request = derived_id(*sender, project, command.message_name)
        return await bus.ask(command(person=sender.person, project=project, request=request, **fields))

    @router.get("")
    async def get_project_sandbox(request: Request, project: Name) -> ProjectSandboxView:
        return await bus.ask(requests.GetProjectSandbox(person=request.user, project=project))

    @router.get("/plan")
    async def look_at_boot(request: Request, project: Name) -> requests.BootLook:
        """What a boot of the default ref would run. This runs nothing."""
        return await bus.ask(requests.LookAtBoot(person=request.user, project=project), timeout=30)

    @router.post("/boot", status_code=HTTPStatus.ACCEPTED)
    async def boot_project(sender: SentBy, project: Name, body: NewBoot | None = None) -> ProjectSandboxView:
        """Boot the default ref in a new sandbox, which replaces the one before."""
        return await change(requests.BootProject, sender, project, **dict(body or NewBoot()))

    @router.post("/stop")
    async def stop_project_sandbox(sender: SentBy, project: Name) -> ProjectSandboxView:
        """Stop the sandbox, and any help that is at work."""
        return await change(requests.StopProjectSandbox, sender, project)

    @router.post("/help", status_code=HTTPStatus.ACCEPTED)
    async def ask_for_help(sender: SentBy, project: Name, body: NewHelp | None = None) -> ProjectSandboxView:
        """Start help with a failed boot. This does not use up an automatic try."""
        return await change(requests.AskForHelp, sender, project, **dict(body or NewHelp()))

    @router.post("/accept")
    async def accept_fix(sender: SentBy, project: Name, body: Acceptance) -> ProjectSandboxView:
        """Let the steps that an agent wrote reach public hosts, as committed steps may."""
        return await change(requests.AcceptFix, sender, project, fix=body.fix)

    @router.post("/publish", status_code=HTTPStatus.ACCEPTED)
    async def publish_install_change(sender: SentBy, project: Name) -> ProjectSandboxView:
        """Push what makes the project boot unaided. Unless the sandbox is ready: 409 `sandbox_not_ready`."""
        return await change(requests.PublishInstallChange, sender, project)

    return router
