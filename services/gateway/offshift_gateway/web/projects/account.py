"""A project's test account, and trying it."""

from contextlib import suppress
from http import HTTPStatus

from fastapi import APIRouter, Request, Response

from offshift_contracts import accounts, browser
from offshift_contracts.boots import Name
from offshift_contracts.ids import new_id
from offshift_contracts.places import NOT_READY
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import GetProjectSandbox
from offshift_gateway.routes.browsers import PATIENCE_SECONDS
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.projects.fields import read_json
from offshift_gateway.web.projects.frame import project_page, read_project


def account(parts: Parts) -> APIRouter:
    router, bus = APIRouter(prefix="/projects/{project}/account"), parts.bus

    @router.get("")
    async def show(request: Request, project: Name) -> Response:
        view = await read_project(bus, request, project)
        kept = await bus.ask(accounts.GetAccount(person=request.user, project=project))
        return project_page(request, view, "account", account=kept)

    @router.post("")
    async def save(request: Request, project: Name) -> Response:
        form = await read_form(request)
        given = {name: value for name in accounts.SignInForm.model_fields if (value := form.line(name))}
        how, password = accounts.SignInForm.model_validate(given), form.text("password")
        await bus.ask(accounts.SetAccount(person=request.user, project=project, form=how, password=password))
        return done(request, f"/projects/{project}/account", "The account is saved.")

    @router.post("/state")
    async def upload(request: Request, project: Name) -> Response:
        state = accounts.StorageState.model_validate(read_json((await read_form(request)).text("state"), "the sign-in"))
        await bus.ask(accounts.SetStorageState(person=request.user, project=project, state=state))
        return done(request, f"/projects/{project}/account", "The sign-in is saved.")

    @router.post("/remove")
    async def remove(request: Request, project: Name) -> Response:
        await bus.ask(accounts.RemoveAccount(person=request.user, project=project))
        return done(request, f"/projects/{project}/account", "The account is removed.")

    @router.post("/check")
    async def check(request: Request, project: Name) -> Response:
        person, start = request.user, new_id()
        sandbox = await bus.ask(GetProjectSandbox(person=person, project=project))
        if sandbox.state != "ready" or not (session := sandbox.session):
            detail = f"the project's sandbox is {sandbox.state}; boot it on the overview first"
            raise Refusal(NOT_READY, detail, HTTPStatus.CONFLICT)
        await bus.ask(browser.StartBrowser(person=person, session=session, start=start), patience=PATIENCE_SECONDS)
        try:
            sign_in = browser.SignIn(person=person, session=session, request=start)
            result = await bus.ask(sign_in, patience=PATIENCE_SECONDS)
        finally:
            with suppress(Refusal):
                stop = browser.StopBrowser(person=person, session=session, start=start)
                await bus.ask(stop, patience=PATIENCE_SECONDS)
        if result.outcome != "signed_in":
            raise Refusal("sign_in_failed", f"it could not sign in: {result.detail}")
        return done(request, f"/projects/{project}/account", "The account signed in.")

    return router
