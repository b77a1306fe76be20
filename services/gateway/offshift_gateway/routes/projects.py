"""The routes about projects: their settings, members, secrets and variables."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, StringConstraints

from offshift_chassis.bus import Bus
from offshift_chassis.needles import SAFE_LENGTH
from offshift_contracts import limits, projects
from offshift_contracts.boots import Name
from offshift_contracts.ids import Id
from offshift_contracts.people import Role
from offshift_contracts.projects import ProjectList, ProjectView, VariableName
from offshift_gateway.changes import change, change_once
from offshift_gateway.entrance import JsonRoute
from offshift_gateway.schemas import Body

Text = Annotated[str, StringConstraints(max_length=limits.SECRET_CHARACTERS)]


class NewProject(Body):
    name: Name
    settings: dict[str, Any] = Field(description="As a project shows them. Only `repository` is needed.")


class SettingsChange(Body):
    settings: dict[str, Any] = Field(description="Each field, and each of `boot`, replaces the old. Null resets it.")


class Membership(Body):
    role: Role


class NewVariables(Body):
    values: dict[VariableName, Text] = Field(repr=False, description="All are set, or none. Others stay.")


class NewSecrets(NewVariables):
    source: str = Field(default="entered", description="Or `organization_key`, where each value names a provider.")


class StoredSecrets(BaseModel):
    too_short: list[str] = Field(description=f"Those under {SAFE_LENGTH} characters, which cannot be masked safely.")


def project_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/projects", tags=["projects"], route_class=JsonRoute)

    @router.get("")
    async def list_projects(request: Request) -> ProjectList:
        return await bus.ask(projects.ListProjects(person=request.user))

    @router.post("", status_code=HTTPStatus.CREATED)
    async def add_project(request: Request, body: NewProject) -> ProjectView:
        await change_once(bus, request, projects.AddProject, project=body.name, settings=body.settings)
        return await get_project(request, body.name)

    @router.get("/{project}")
    async def get_project(request: Request, project: Name) -> ProjectView:
        """Its settings, members and variables, and the names of its secrets."""
        return await bus.ask(projects.GetProject(person=request.user, project=project))

    @router.patch("/{project}")
    async def change_project(request: Request, project: Name, body: SettingsChange) -> ProjectView:
        await change(bus, request, projects.ChangeProject, project=project, settings=body.settings)
        return await get_project(request, project)

    @router.delete("/{project}", status_code=HTTPStatus.NO_CONTENT)
    async def delete_project(request: Request, project: Name) -> None:
        """Its secrets are erased. Its sessions stay, for admins to read."""
        await change_once(bus, request, projects.DeleteProject, project=project)

    @router.put("/{project}/members/{user}", status_code=HTTPStatus.NO_CONTENT)
    async def set_member(request: Request, project: Name, user: Id, body: Membership) -> None:
        await change_once(bus, request, projects.SetMember, project=project, user=user, role=body.role)

    @router.delete("/{project}/members/{user}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_member(request: Request, project: Name, user: Id) -> None:
        await change_once(bus, request, projects.SetMember, project=project, user=user, role=None)

    @router.patch("/{project}/secrets")
    async def set_secrets(request: Request, project: Name, body: NewSecrets) -> StoredSecrets:
        """Their values cannot be read back."""
        await change(bus, request, projects.SetValues, project=project, secret=True, **dict(body))
        entered = body.values if body.source == "entered" else {}
        return StoredSecrets(too_short=[name for name, value in entered.items() if len(value) < SAFE_LENGTH])

    @router.delete("/{project}/secrets/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_secret(request: Request, project: Name, name: VariableName) -> None:
        await change_once(bus, request, projects.RemoveValue, project=project, secret=True, name=name)

    @router.patch("/{project}/variables", status_code=HTTPStatus.NO_CONTENT)
    async def set_variables(request: Request, project: Name, body: NewVariables) -> None:
        await change(bus, request, projects.SetValues, project=project, secret=False, values=body.values)

    @router.delete("/{project}/variables/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_variable(request: Request, project: Name, name: VariableName) -> None:
        await change_once(bus, request, projects.RemoveValue, project=project, secret=False, name=name)

    return router
