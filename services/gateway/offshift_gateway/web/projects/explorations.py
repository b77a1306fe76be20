"""Starting and following an exploration, and reviewing what it proposes."""

import json
from typing import Any

from fastapi import APIRouter, Request, Response

from offshift_contracts import explorations as requests
from offshift_contracts.boots import Name
from offshift_contracts.ids import Id
from offshift_contracts.project_sandbox import GetProjectSandbox
from offshift_contracts.scenarios import Scenario
from offshift_gateway.web.forms import Form, done, read_form
from offshift_gateway.web.parts import Parts, agent_options
from offshift_gateway.web.projects.fields import read_json
from offshift_gateway.web.projects.frame import PAGE_ROWS, project_page, read_project


def _lines_of(scenario: Scenario) -> str:
    return "\n".join(json.dumps(step.plain(), ensure_ascii=False) for step in scenario.steps)


def _scenario_in(form: Form) -> Scenario:
    fields: dict[str, Any] = {name: text for name in ("key", "title", "group") if (text := form.line(name))}
    if "prompt" in form:
        fields |= {"prompt": form.text("prompt"), "rubric": form.line("rubric")}
        return Scenario.model_validate(fields | {"expect": read_json(form.line("expect") or "{}", "`expect`")})
    lines = enumerate(form.text("steps").split("\n"), 1)
    steps = [read_json(line, f"line {number} of the steps") for number, line in lines if line.strip()]
    return Scenario.model_validate(fields | {"steps": steps, "signed_in": "signed_in" in form})


def explorations(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/projects/{project}/explorations"), parts.bus

    @router.get("")
    async def show_all(request: Request, project: Name, after: Id | None = None) -> Response:
        view, person = await read_project(bus, request, project), request.user
        found = await bus.ask(requests.ListExplorations(person=person, project=project, after=after, limit=PAGE_ROWS))
        sandbox = await bus.ask(GetProjectSandbox(person=person, project=project))
        values = {"explorations": found.explorations, "has_more": len(found.explorations) == PAGE_ROWS}
        return project_page(
            request, view, "explorations", **values, sandbox=sandbox, agents=agent_options(parts), limits=requests
        )

    @router.post("")
    async def start(request: Request, project: Name) -> Response:
        form = await read_form(request)
        exploration = form.id_for(request.user)
        options = {name: value for name in requests.ExplorationOptions.model_fields if (value := form.line(name))}
        await bus.ask(requests.StartExploration.model_validate(_place(request, project, exploration) | options))
        return done(request, f"/projects/{project}/explorations/{exploration}")

    @router.get("/{exploration}")
    async def show(request: Request, project: Name, exploration: Id) -> Response:
        view = await read_project(bus, request, project)
        found = await bus.ask(requests.GetExploration(**_place(request, project, exploration)))
        return project_page(request, view, "exploration", exploration=found, lines_of=_lines_of)

    @router.post("/{exploration}/stop")
    async def stop(request: Request, project: Name, exploration: Id) -> Response:
        await bus.ask(requests.StopExploration(**_place(request, project, exploration)))
        return done(request, f"/projects/{project}/explorations/{exploration}")

    @router.post("/{exploration}/review")
    async def review(request: Request, project: Name, exploration: Id) -> Response:
        form = await read_form(request)
        numbers, verdict = form.text("candidates").split(), form.text("verdict")
        fields = {"request": form.id_for(request.user), "candidates": numbers, "verdict": verdict}
        await bus.ask(requests.ReviewCandidates.model_validate(_place(request, project, exploration) | fields))
        notice = "Added to the project's scenarios." if verdict == "accepted" else ""
        return done(request, f"/projects/{project}/explorations/{exploration}", notice)

    @router.post("/{exploration}/candidates/{candidate}")
    async def edit(request: Request, project: Name, exploration: Id, candidate: int) -> Response:
        form = await read_form(request)
        fields = {"request": form.id_for(request.user), "candidate": candidate, "scenario": _scenario_in(form)}
        await bus.ask(requests.EditCandidate.model_validate(_place(request, project, exploration) | fields))
        return done(request, f"/projects/{project}/explorations/{exploration}", "The candidate is saved.")

    return router


def _place(request: Request, project: str, exploration: str) -> dict[str, Any]:
    return {"person": request.user, "project": project, "exploration": exploration}
