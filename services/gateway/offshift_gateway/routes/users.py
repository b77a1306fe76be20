"""The routes about people: users, their tokens and their linked accounts."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from offshift_chassis.bus import Bus
from offshift_contracts import people
from offshift_contracts.ids import Id, new_id
from offshift_contracts.people import Account, Label, Platform, UserList, UserView
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Author
from offshift_gateway.changes import change, change_once
from offshift_gateway.entrance import JsonRoute
from offshift_gateway.schemas import Body


class NewUser(Body):
    user: Id
    author: Author | None = Field(default=None, description="How their commits name them.")
    admin: bool = False


class UserChange(Body):
    author: Author | None = None
    admin: bool | None = None


class NewToken(Body):
    label: Label = ""


class IssuedToken(BaseModel):
    token: str = Field(description="Its id, by which it is revoked.")
    value: str = Field(description="Shown only this once.")


def user_routes(bus: Bus) -> APIRouter:
    router = APIRouter(tags=["people"], route_class=JsonRoute)

    @router.get("/me")
    async def get_me(request: Request) -> UserView:
        return await get_user(request, request.user)

    @router.get("/users")
    async def list_users(request: Request) -> UserList:
        """Everyone for an admin; for anyone else, only themselves."""
        return await bus.ask(people.ListUsers(person=request.user))

    @router.post("/users", status_code=HTTPStatus.NO_CONTENT)
    async def add_user(request: Request, body: NewUser) -> None:
        await change_once(bus, request, people.AddUser, **dict(body))

    @router.get("/users/{user}")
    async def get_user(request: Request, user: Id) -> UserView:
        if found := [view for view in (await list_users(request)).users if view.user == user]:
            return found[0]
        raise Refusal("user_not_found", f"there is no user {user} that you may see", HTTPStatus.NOT_FOUND)

    @router.patch("/users/{user}", status_code=HTTPStatus.NO_CONTENT)
    async def change_user(request: Request, user: Id, body: UserChange) -> None:
        await change_once(bus, request, people.ChangeUser, user=user, **dict(body))

    @router.delete("/users/{user}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_user(request: Request, user: Id) -> None:
        await change_once(bus, request, people.RemoveUser, user=user)

    @router.post("/users/{user}/tokens", status_code=HTTPStatus.CREATED)
    async def issue_token(request: Request, response: Response, user: Id, body: NewToken | None = None) -> IssuedToken:
        issued = IssuedToken(token=new_id(), value=people.new_token())
        await change(bus, request, people.IssueToken, user=user, **dict(body or NewToken()), **dict(issued))
        response.headers["Cache-Control"] = "no-store"
        return issued

    @router.delete("/users/{user}/tokens/{token}", status_code=HTTPStatus.NO_CONTENT)
    async def revoke_token(request: Request, user: Id, token: Id) -> None:
        await change_once(bus, request, people.RevokeToken, user=user, token=token)

    @router.put("/users/{user}/identities/{platform}/{account:path}", status_code=HTTPStatus.NO_CONTENT)
    async def link_identity(request: Request, user: Id, platform: Platform, account: Account) -> None:
        """From now on, the bot named `platform` acts as this user for this account."""
        await change(bus, request, people.LinkIdentity, user=user, platform=platform, account=account)

    @router.delete("/users/{user}/identities/{platform}/{account:path}", status_code=HTTPStatus.NO_CONTENT)
    async def unlink_identity(request: Request, user: Id, platform: Platform, account: Account) -> None:
        await change_once(bus, request, people.UnlinkIdentity, user=user, platform=platform, account=account)

    return router
