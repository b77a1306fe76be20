"""Runs of a project's scenarios: their results, fixes, and the runs that verify those."""

import asyncio
from typing import get_args

from fastapi import APIRouter, Request, Response

from offshift_contracts import evaluations as requests
from offshift_contracts.boots import Name
from offshift_contracts.evaluations import CaseView, Change, ModelChoice
from offshift_contracts.ids import Id
from offshift_contracts.scenarios import ListScenarios
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts, agent_options
from offshift_gateway.web.projects.frame import PAGE_ROWS, project_page, read_project


def _choice(word: str) -> ModelChoice:
    """`MODEL`, `AGENT=MODEL` or `AGENT=`, as on the command line."""
    agent, _, model = word.partition("=") if "=" in word else ("", "", word)
    return ModelChoice(agent=agent or None, model=model or None)


def _urgency(case: CaseView) -> tuple[bool, bool, int]:
    if not case.result:
        return True, True, 0
    return False, case.result.passed, get_args(Change).index(case.change) if case.change else 0


def runs(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/projects/{project}/runs"), parts.bus

    @router.get("")
    async def show_all(request: Request, project: Name, after: Id | None = None) -> Response:
        view = await read_project(bus, request, project)
        found = await bus.ask(requests.ListRuns(person=request.user, project=project, after=after, limit=PAGE_ROWS))
        kept = await bus.ask(ListScenarios(person=request.user, project=project))
        values = {"runs": found.runs, "has_more": len(found.runs) == PAGE_ROWS}
        return project_page(request, view, "runs", **values, scenarios=[each.scenario for each in kept.scenarios])

    @router.post("")
    async def start(request: Request, project: Name) -> Response:
        form = await read_form(request)
        asked = requests.StartRun(
            person=request.user,
            project=project,
            run=form.id_for(request.user),
            scenarios=tuple(form.getlist("scenario")),
            groups=tuple(filter(None, form.getlist("group"))),
            models=tuple(map(_choice, form.text("models").split())),
            judge=_choice(form.line("judge") or ""),
            boot="boot" in form,
        )
        await bus.ask(asked)
        return done(request, f"/projects/{project}/runs/{asked.run}")

    @router.get("/{run}")
    async def show(request: Request, project: Name, run: Id) -> Response:
        view = await read_project(bus, request, project)
        found = await bus.ask(requests.GetRun(person=request.user, project=project, run=run))
        values = {"run": found, "cases": sorted(found.cases, key=_urgency), "agents": agent_options(parts)}
        return await asyncio.to_thread(project_page, request, view, "run", **values)

    @router.post("/{run}/stop")
    async def stop(request: Request, project: Name, run: Id) -> Response:
        await bus.ask(requests.StopRun(person=request.user, project=project, run=run))
        return done(request, f"/projects/{project}/runs/{run}")

    @router.post("/{run}/fix")
    async def fix(request: Request, project: Name, run: Id) -> Response:
        form = await read_form(request)
        options = {name: form.line(name) for name in ("agent", "model", "hint")} | {"publish": "publish" in form}
        place = {"person": request.user, "project": project, "run": run, "session": form.id_for(request.user)}
        await bus.ask(requests.FixRun.model_validate(place | options))
        return done(request, f"/projects/{project}/runs/{run}", "An agent is working on a fix.")

    return router
