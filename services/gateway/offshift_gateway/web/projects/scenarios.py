"""A project's scenarios, and their YAML file."""

from fastapi import APIRouter, Request, Response

from offshift_contracts import scenarios as requests
from offshift_contracts.boots import Name
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.projects.frame import project_page, read_project


def scenarios(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/projects/{project}"), parts.bus

    @router.get("/scenarios")
    async def show(request: Request, project: Name) -> Response:
        view = await read_project(bus, request, project)
        kept = await bus.ask(requests.ListScenarios(person=request.user, project=project))
        return project_page(request, view, "scenarios", scenarios=kept.scenarios)

    @router.get("/scenarios.yaml")
    async def export(request: Request, project: Name) -> Response:
        file = await bus.ask(requests.ExportScenarios(person=request.user, project=project), timeout=10)
        headers = {"Content-Disposition": f'attachment; filename="{project}-scenarios.yaml"'}
        return Response(file.yaml, headers=headers, media_type="application/yaml")

    @router.post("/scenarios")
    async def import_file(request: Request, project: Name) -> Response:
        form = await read_form(request)
        asked = requests.ImportScenarios(
            person=request.user,
            project=project,
            request=form.id_for(request.user),
            yaml=form.text("yaml"),
            replace="replace" in form,
            prune="prune" in form,
        )
        counts = ", ".join(f"{len(keys)} {fate}" for fate, keys in await bus.ask(asked, timeout=10) if keys)
        return done(request, f"/projects/{project}/scenarios", f"{counts or 'Nothing changed'}.")

    @router.post("/scenarios/{key}/remove")
    async def remove(request: Request, project: Name, key: requests.Key) -> Response:
        once = (await read_form(request)).id_for(request.user)
        await bus.ask(requests.RemoveScenario(person=request.user, project=project, request=once, key=key))
        return done(request, f"/projects/{project}/scenarios", f"{key} is removed.")

    return router
