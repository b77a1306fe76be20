"""The forms of a session's page: follow up, stop, answer, and allow a host."""

import re

from fastapi import APIRouter, Request, Response

from offshift_contracts.commands import GetSession, SendPrompt, StopPrompt
from offshift_contracts.ids import Id, new_id
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ChangeProject, GetProject
from offshift_gateway.answers import submit_answers
from offshift_gateway.changes import change
from offshift_gateway.schemas import GivenAnswer, GivenAnswers
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts


def steering(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/sessions/{session}"), parts.bus

    @router.post("/prompts")
    async def send(request: Request, session: Id) -> Response:
        form = await read_form(request)
        prompt = form.id_for(request.user)
        await bus.ask(SendPrompt(person=request.user, session=session, prompt=prompt, text=form.text("prompt")))
        return done(request, f"/sessions/{session}")

    @router.post("/prompts/{prompt}/stop")
    async def stop(request: Request, session: Id, prompt: Id) -> Response:
        await bus.ask(StopPrompt(person=request.user, session=session, prompt=prompt))
        return done(request, f"/sessions/{session}")

    @router.post("/pauses/{pause}/answers/{name}")
    async def answer(request: Request, session: Id, pause: int, name: str) -> Response:
        form, view = await read_form(request), await bus.ask(GetSession(person=request.user, session=session))
        value = None if "decline" in form else form.text("value")
        for question in view.pause.questions if view.pause and value is not None else ():
            if question.name == name and question.kind == "secret":
                value = form.secret("value")
            elif question.name == name and question.kind == "choice":
                # It comes as its number, since a browser would change the line ends in its words.
                value = {str(number): words for number, words in enumerate(question.choices)}.get(value or "", "")
        given = GivenAnswers(pause=pause, answers=[GivenAnswer(name=name, value=value, declined=value is None)])
        await submit_answers(bus, request.user, new_id(), view, given)
        return done(request, f"/sessions/{session}")

    @router.post("/hosts")
    async def allow_host(request: Request, session: Id) -> Response:
        host = (await read_form(request)).text("host")
        # The agent chose the name, and in a project's list `*` would stand for every host.
        if not re.fullmatch(r"[\w.:-]{1,253}", host, re.ASCII):
            raise Refusal("invalid_host", "that is not the name of one host")
        view = await bus.ask(GetSession(person=request.user, session=session))
        project = await bus.ask(GetProject(person=request.user, project=view.project or ""))
        hosts = list(dict.fromkeys([*project.settings.boot.allowed_hosts, host]))
        await change(bus, request, ChangeProject, project=project.project, settings={"boot": {"allowed_hosts": hosts}})
        return done(request, f"/sessions/{session}", f"{host} is allowed in {project.project}.")

    return router
