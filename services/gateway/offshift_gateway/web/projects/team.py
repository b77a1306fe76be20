"""A project's members, and what they and it use."""

from fastapi import APIRouter, Request, Response

from offshift_contracts.boots import Name
from offshift_contracts.people import ListUsers
from offshift_contracts.projects import SetMember
from offshift_contracts.usage import GetUsage, SetQuota
from offshift_gateway.changes import change
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.projects.frame import project_page, read_project


def team(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/projects/{project}"), parts.bus

    @router.get("/members")
    async def show_members(request: Request, project: Name) -> Response:
        view, known = await read_project(bus, request, project), await bus.ask(ListUsers(person=request.user))
        others = [each.user for each in known.users if each.user not in view.members and not each.admin]
        return project_page(request, view, "members", others=others)

    @router.post("/members")
    async def set_member(request: Request, project: Name) -> Response:
        form = await read_form(request)
        user, role = form.line("user"), form.line("role")
        await change(bus, request, SetMember, project=project, user=user, role=role)
        has_left = user == request.user and not role
        notice = f"{user} is now a {role}." if role else f"{user} is no longer a member."
        return done(request, "/projects" if has_left else f"/projects/{project}/members", notice)

    @router.get("/usage")
    async def show_usage(request: Request, project: Name) -> Response:
        view, report = await read_project(bus, request, project), await bus.ask(GetUsage(person=request.user))
        own = [each for each in report.usage if (each.scope, each.name) == ("project", project)]
        names = {*view.members, request.user}
        people = [each for each in report.usage if each.scope == "user" and each.name in names]
        return project_page(request, view, "usage", own=own, people=people)

    @router.post("/usage")
    async def set_quota(request: Request, project: Name) -> Response:
        form = await read_form(request)
        user, limit = form.line("user"), form.line("limit")
        holder = {"scope": "user" if user else "project", "name": user or project}
        quota = limit and {"limit": limit, "per": form.line("per")}
        await change(bus, request, SetQuota, **holder, meter=form.line("meter"), quota=quota)
        return done(request, f"/projects/{project}/usage", f"The quota is {'set' if quota else 'removed'}.")

    return router
