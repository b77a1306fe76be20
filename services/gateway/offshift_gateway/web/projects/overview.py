"""The list of projects, and a project's overview with its sandbox."""

import asyncio
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response

from offshift_contracts import project_sandbox as sandboxes
from offshift_contracts.boots import Name
from offshift_contracts.evaluations import ListRuns
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import AddProject, ListProjects
from offshift_contracts.reading import FindSessions
from offshift_gateway.web.forms import Form, done, read_form
from offshift_gateway.web.parts import Parts, agent_options
from offshift_gateway.web.projects.frame import project_page, read_project
from offshift_gateway.web.rendering import page
from offshift_gateway.web.sessions.showing import Showing

LOG_RECORDS = 300
LATEST = 5


def listing(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/projects"), parts.bus

    @router.get("")
    async def show(request: Request) -> Response:
        projects = (await bus.ask(ListProjects(person=request.user))).projects
        return page(request, "projects.html", projects=projects, agents=agent_options(parts, with_shell=True))

    @router.post("")
    async def add(request: Request) -> Response:
        form = await read_form(request)
        name = form.line("name") or ""
        settings = {field: value for field in ("repository", "agent") if (value := form.line(field))}
        once = form.id_for(request.user)
        await bus.ask(AddProject(person=request.user, request=once, project=name, settings=settings))
        return done(request, f"/projects/{name}")

    return router


def overview(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/projects/{project}"), parts.bus

    async def boot_log(request: Request, session: str | None) -> dict[str, Any]:
        # A boot's session starts a moment after the boot is asked for.
        with suppress(Refusal):
            if session:
                showing = await Showing.of(bus, request.state.visitor, session)
                stretch = await showing.stretch_before(showing.view.position + 1, LOG_RECORDS)
                return {"log": stretch, "has_app": (await showing.panel_values())["has_app"]}
        return {"log": None, "has_app": False}

    @router.get("")
    async def show(request: Request, project: Name) -> Response:
        view, person = await read_project(bus, request, project), request.user
        sandbox, found, runs = await asyncio.gather(
            bus.ask(sandboxes.GetProjectSandbox(person=person, project=project)),
            bus.ask(FindSessions(person=person, project=project, by="people", limit=LATEST)),
            bus.ask(ListRuns(person=person, project=project, limit=LATEST)),
        )
        values = {"sandbox": sandbox, "sessions": (found.needing + found.others)[:LATEST], "runs": runs.runs}
        return project_page(request, view, "overview", **values, **await boot_log(request, sandbox.session))

    @router.get("/plan")
    async def plan(request: Request, project: Name) -> Response:
        view = await read_project(bus, request, project)
        look = await bus.ask(sandboxes.LookAtBoot(person=request.user, project=project), timeout=30)
        return project_page(request, view, "plan", look=look)

    async def ask(
        request: Request, project: str, form: Form, kind: type[sandboxes.ChangeProjectSandbox], **fields: Any
    ) -> Response:
        await bus.ask(kind(person=request.user, project=project, request=form.id_for(request.user), **fields))
        return done(request, f"/projects/{project}")

    @router.post("/sandbox/boot")
    async def boot(request: Request, project: Name) -> Response:
        form = await read_form(request)
        return await ask(request, project, form, sandboxes.BootProject, fresh="fresh" in form)

    @router.post("/sandbox/stop")
    async def stop(request: Request, project: Name) -> Response:
        return await ask(request, project, await read_form(request), sandboxes.StopProjectSandbox)

    @router.post("/sandbox/help")
    async def ask_for_help(request: Request, project: Name) -> Response:
        form = await read_form(request)
        return await ask(request, project, form, sandboxes.AskForHelp, hint=form.line("hint"))

    @router.post("/sandbox/accept")
    async def accept(request: Request, project: Name) -> Response:
        form = await read_form(request)
        return await ask(request, project, form, sandboxes.AcceptFix, fix=form.text("fix"))

    @router.post("/sandbox/install")
    async def install(request: Request, project: Name) -> Response:
        return await ask(request, project, await read_form(request), sandboxes.PublishInstallChange)

    return router
