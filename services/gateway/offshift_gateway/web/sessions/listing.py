"""The list of sessions, and the form that starts one."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from offshift_contracts.commands import StartSession
from offshift_contracts.ids import Id
from offshift_contracts.projects import ListProjects
from offshift_contracts.reading import SEARCH_CHARACTERS, FindSessions
from offshift_contracts.views import Status
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts, agent_options
from offshift_gateway.web.rendering import page

STATES: dict[str, tuple[Status, ...]] = {
    "active": ("queued", "booting", "working", "retrying", "publishing"),
    "waiting": ("waiting",),
    "failed": ("failed",),
    "finished": ("idle",),
}


def listing(parts: Parts) -> APIRouter:
    router, bus = APIRouter(), parts.bus

    @router.get("/")
    @router.get("/sessions")
    async def show(
        request: Request,
        q: str = "",
        project: str = "",
        state: str = "",
        by: Literal["people", "me", "services"] = "people",
        after: Id | None = None,
    ) -> Response:
        asked = FindSessions(
            person=request.user, words=q, project=project or None, statuses=STATES.get(state, ()), by=by, after=after
        )
        return page(
            request,
            "sessions.html",
            found=await bus.ask(asked),
            projects=(await bus.ask(ListProjects(person=request.user))).projects,
            filters={"q": q, "project": project, "state": state, "by": by},
            is_filtered=bool(q or project or state or after or by != "people"),
            most=SEARCH_CHARACTERS,
        )

    @router.get("/sessions/new")
    async def show_form(request: Request, project: str = "") -> Response:
        projects = (await bus.ask(ListProjects(person=request.user))).projects
        targets = [each.project for each in projects if each.role != "viewer"]
        agents = agent_options(parts, with_shell=True)
        return page(request, "start.html", targets=targets, chosen=project, agents=agents)

    @router.post("/sessions")
    async def start(request: Request) -> Response:
        form = await read_form(request)
        session = form.id_for(request.user)
        chosen = {name: form.line(name) for name in ("target", "ref", "agent", "model")}
        fields = {"person": request.user, "session": session, "prompt": session, "text": form.text("prompt")}
        await bus.ask(StartSession.model_validate(fields | chosen | {"publish": "publish" in form}))
        return done(request, f"/sessions/{session}")

    return router
