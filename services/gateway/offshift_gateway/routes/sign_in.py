"""The API's one route for the web app: a link that signs the token's person in."""

import secrets
from http import HTTPStatus

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from offshift_chassis.bus import Bus
from offshift_contracts.sign_in import LINK_SECONDS, IssueSignInLink
from offshift_gateway.entrance import bearer_token


class SignInLink(BaseModel):
    url: str = Field(description="Its code is in the fragment, which a browser sends to no server.")
    seconds: int = Field(description="How long it may wait for its one use.")


def sign_in_routes(bus: Bus, public_url: str | None) -> APIRouter:
    router = APIRouter(tags=["users"])

    @router.post("/sign-in-links", status_code=HTTPStatus.CREATED)
    async def make_sign_in_link(request: Request) -> SignInLink:
        """A one-time link to the web app. The sign-in ends if this token is revoked."""
        code = secrets.token_urlsafe(32)
        await bus.ask(IssueSignInLink(token=bearer_token(request.scope), code=code))
        address = public_url or str(request.base_url).rstrip("/")
        return SignInLink(url=f"{address}/sign-in#{code}", seconds=LINK_SECONDS)

    return router
