"""People, their tokens, and who they are on other platforms."""

import secrets
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from offshift_contracts.access import Person, ProjectsRequest, Secret
from offshift_contracts.ids import Id, new_id
from offshift_contracts.message import Done, Event, Model, Reply
from offshift_contracts.values import Author

ADMIN = "admin"
Role = Literal["viewer", "developer", "maintainer"]
Platform = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]{0,39}$")]
Account = Annotated[str, StringConstraints(pattern=r"^[!-~]{1,200}$")]
Label = Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00-\x1f]*$")]


def new_token() -> str:
    return f"offshift_{secrets.token_urlsafe(32)}"


class Identify(ProjectsRequest[Person]):
    """A bot asks who this account is. The platform is the bot's own name on the bus, and case does not count.

    The refusal `unknown_identity` says how to link it. From then on the bot may act only for people who are linked.
    """

    account: Account


class DirectoryChange(ProjectsRequest[Done]):
    """A change that `person` asks for."""

    topic = "projects"

    person: Id
    request: Id = Field(default_factory=new_id, description="Tells a repeat of this request from a second one.")


class AddUser(DirectoryChange):
    user: Id
    author: Author | None = None
    admin: bool = False


class ChangeUser(DirectoryChange):
    """What is null stays as it is."""

    user: Id
    author: Author | None = None
    admin: bool | None = None


class RemoveUser(DirectoryChange):
    user: Id


class IssueToken(DirectoryChange):
    user: Id
    token: Id
    label: Label = ""
    value: Secret


class RevokeToken(DirectoryChange):
    user: Id
    token: Id


class LinkIdentity(DirectoryChange):
    user: Id
    platform: Platform
    account: Account


class UnlinkIdentity(DirectoryChange):
    user: Id
    platform: Platform
    account: Account


class Identity(Model):
    platform: str
    account: str


class TokenInfo(Model):
    token: str = Field(description="Its id. The value is shown once, when it is made.")
    label: str
    issued_at: datetime


class UserView(Reply):
    user: str
    author: Author
    admin: bool
    projects: dict[str, Role]
    identities: tuple[Identity, ...]
    tokens: tuple[TokenInfo, ...]


class UserList(Reply):
    users: tuple[UserView, ...]


class ListUsers(ProjectsRequest[UserList]):
    """Everyone for an admin; for anyone else, only themselves."""

    person: Id


class DirectoryEvent(Event):
    """A change in the projects service's log `directory`. The record's actor is the person who made it."""

    topic = "directory"


DIRECTORY_LOG = "directory"


class UserSet(DirectoryEvent):
    user: Id
    author: Author
    admin: bool


class UserRemoved(DirectoryEvent):
    """Their tokens, identities, memberships and quotas go too."""

    user: Id


class TokenIssued(DirectoryEvent):
    user: Id
    token: Id
    label: str
    digest: str = Field(description="SHA-256 of the value, which has 256 random bits.")


class TokenRevoked(DirectoryEvent):
    digest: str


class IdentityLinked(DirectoryEvent):
    user: Id
    platform: str
    account: str


class IdentityUnlinked(DirectoryEvent):
    platform: str
    account: str
