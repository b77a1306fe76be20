"""What the pages of one project share."""

from typing import Any

from fastapi import Request, Response

from offshift_chassis.bus import Bus
from offshift_contracts.projects import GetProject, ProjectView
from offshift_gateway.web.rendering import page

PAGE_ROWS = 50


async def read_project(bus: Bus, request: Request, name: str) -> ProjectView:
    return await bus.ask(GetProject(person=request.user, project=name))


def project_page(request: Request, project: ProjectView, template: str, **values: Any) -> Response:
    """The rights only choose which controls to show. Each request is checked by the service that takes it."""
    frame = {"project": project, "rights": project.permissions, "home": f"/projects/{project.project}"}
    return page(request, f"project/{template}.html", **frame, **values)
