"""Signing in, by a one-time link or through an OpenID provider, and signing out."""

import secrets
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from offshift_contracts import sign_in
from offshift_contracts.problems import Refusal
from offshift_gateway.web.errors import NO_PAGE
from offshift_gateway.web.forms import done, read_form
from offshift_gateway.web.guard import SIGN_IN_COOKIE
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.rendering import page
from offshift_gateway.web.site import own_path

if TYPE_CHECKING:
    from offshift_gateway.web.oidc import Attempt, Provider

ATTEMPT_COOKIE = "attempt"
Next = Annotated[str, Query(alias="next")]


def signing_in(parts: Parts) -> APIRouter:
    router, bus = APIRouter(), parts.bus

    async def signed_in(request: Request, response: Response, cookie: str) -> Response:
        if earlier := request.state.site.cookie(request, SIGN_IN_COOKIE):
            await bus.ask(sign_in.SignOut(cookie=earlier))
        request.state.site.set_cookie(response, SIGN_IN_COOKIE, cookie, sign_in.SIGN_IN_SECONDS)
        return response

    def provider_and_attempt(request: Request, secret: str) -> tuple["Provider", "Attempt"]:
        if not parts.settings.oidc_issuer:
            raise Refusal(NO_PAGE.code, "no OpenID provider is set up", NO_PAGE.status)
        # Here, since authlib is slow to import and most set-ups never need it.
        from offshift_gateway.web.oidc import Attempt, Provider

        return Provider(parts.settings), Attempt(secret, f"{request.state.site.origin}/sign-in/oidc/callback")

    @router.get("/sign-in")
    async def show(request: Request, then: Next = "/") -> Response:
        return page(request, "sign_in.html", then=own_path(then), has_oidc=bool(parts.settings.oidc_issuer))

    @router.post("/sign-in")
    async def by_link(request: Request) -> Response:
        form, cookie = await read_form(request), secrets.token_urlsafe(32)
        await bus.ask(sign_in.SignInByLink(code=form.text("code"), cookie=cookie))
        return await signed_in(request, done(request, own_path(form.text("next"))), cookie)

    @router.get("/sign-in/oidc")
    async def go_to_provider(request: Request, then: Next = "/") -> Response:
        provider, attempt = provider_and_attempt(request, secrets.token_urlsafe(32))
        response = RedirectResponse(await provider.address_for(attempt), HTTPStatus.SEE_OTHER)
        remembered = f"{attempt.secret}.{quote(own_path(then), safe='')}"
        request.state.site.set_cookie(response, ATTEMPT_COOKIE, remembered, sign_in.LINK_SECONDS)
        return response

    @router.get("/sign-in/oidc/callback")
    async def come_back(request: Request) -> Response:
        secret, _, then = request.state.site.cookie(request, ATTEMPT_COOKIE).partition(".")
        provider, attempt = provider_and_attempt(request, secret)
        accounts, cookie = await provider.accounts_from(attempt, request.query_params), secrets.token_urlsafe(32)
        await bus.ask(sign_in.SignInByAccount(accounts=accounts, cookie=cookie))
        response = RedirectResponse(own_path(unquote(then)), HTTPStatus.SEE_OTHER)
        request.state.site.set_cookie(response, ATTEMPT_COOKIE, "", 0)
        return await signed_in(request, response, cookie)

    @router.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        await bus.ask(sign_in.SignOut(cookie=request.state.proof.cookie))
        response = done(request, "/sign-in", "You are signed out.")
        request.state.site.set_cookie(response, SIGN_IN_COOKIE, "", 0)
        return response

    return router
