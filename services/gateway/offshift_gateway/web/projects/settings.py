"""A project's settings, secrets and variables."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter

from offshift_chassis.needles import SAFE_LENGTH
from offshift_contracts import projects
from offshift_contracts.boots import Name
from offshift_contracts.problems import Refusal
from offshift_gateway.changes import change
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts, agent_options
from offshift_gateway.web.projects.fields import changes_between, texts_of
from offshift_gateway.web.projects.frame import project_page, read_project

Kind = Literal["secret", "variable"]
_TEXTS = TypeAdapter(dict[str, str])


def settings(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/projects/{project}"), parts.bus

    @router.get("/settings")
    async def show(request: Request, project: Name) -> Response:
        view, agents = await read_project(bus, request, project), agent_options(parts, with_shell=True)
        return project_page(request, view, "settings", texts=texts_of(view.settings), agents=agents)

    @router.post("/settings")
    async def save(request: Request, project: Name) -> Response:
        form = await read_form(request)
        shown = _TEXTS.validate_json(form.get("shown", "{}"))
        changes = changes_between(shown, {name: form.text(name) for name in shown})
        await change(bus, request, projects.ChangeProject, project=project, settings=changes)
        return done(request, f"/projects/{project}/settings", "The settings are saved. They count from the next boot.")

    @router.post("/delete")
    async def delete(request: Request, project: Name) -> Response:
        if (await read_form(request)).line("name") != project:
            raise Refusal("not_confirmed", f"type `{project}` to delete it")
        await change(bus, request, projects.DeleteProject, project=project)
        return done(request, "/projects", f"{project} is deleted.")

    return router


def values(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/projects/{project}/secrets"), parts.bus

    @router.get("")
    async def show(request: Request, project: Name) -> Response:
        return project_page(request, await read_project(bus, request, project), "secrets")

    @router.post("/{kind}")
    async def set_value(request: Request, project: Name, kind: Kind) -> Response:
        form = await read_form(request)
        name, value, source = form.line("name") or "", form.secret("value"), form.line("source") or "entered"
        fields = {"project": project, "secret": kind == "secret", "source": source, "values": {name: value}}
        await change(bus, request, projects.SetValues, **fields)
        is_short = kind == "secret" and source == "entered" and len(value) < SAFE_LENGTH
        warning = f" Under {SAFE_LENGTH} characters, it cannot be masked in logs." if is_short else ""
        return done(request, f"/projects/{project}/secrets", f"{name} is set.{warning}")

    @router.post("/{kind}/{name}/remove")
    async def remove(request: Request, project: Name, kind: Kind, name: projects.VariableName) -> Response:
        await change(bus, request, projects.RemoveValue, project=project, secret=kind == "secret", name=name)
        return done(request, f"/projects/{project}/secrets", f"{name} is removed.")

    return router
