"""A project's test account. Only the browser service is ever given its password or its saved sign-in."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from offshift_contracts.access import OptionalSecret, ProjectsRequest, Secret
from offshift_contracts.events import SessionSpec
from offshift_contracts.ids import Id
from offshift_contracts.message import Done, Model, Reply
from offshift_contracts.steps import Words

STATE_BYTES = 400_000
SitePath = Annotated[str, StringConstraints(pattern=r"^/[!-~]*$", max_length=2000)]


class SignInForm(Model):
    """Where and how to sign in. Without selectors, which are CSS, the form's fields are found by their types."""

    path: SitePath = "/"
    login: Words
    login_selector: Words | None = None
    password_selector: Words | None = None
    submit_selector: Words | None = None
    signed_in_selector: Words | None = Field(default=None, description="What only a signed-in person sees.")


class Cookie(Model):
    name: str
    value: str = Field(repr=False)
    domain: Words
    path: Words = "/"
    expires: Annotated[float, Field(ge=-1, le=253_402_300_799)] = -1
    httpOnly: bool = False
    secure: bool = False
    sameSite: Literal["Strict", "Lax", "None"] = "Lax"


class StoredItem(Model):
    name: str
    value: str = Field(repr=False)


class OriginStorage(Model):
    origin: Words
    localStorage: tuple[StoredItem, ...] = ()


class StorageState(Model):
    """As Playwright's `storage_state` writes it."""

    cookies: tuple[Cookie, ...]
    origins: tuple[OriginStorage, ...] = ()


class AccountView(Reply):
    form: SignInForm | None = Field(description="Null if there is no login and password.")
    state_saved_at: datetime | None = Field(description="Null if no sign-in is saved.")


class GetAccount(ProjectsRequest[AccountView]):
    person: Id
    project: str


class SetAccount(ProjectsRequest[AccountView]):
    """Needs `manage_project_secrets`, as all changes do. It drops the saved sign-in."""

    person: Id
    project: str
    form: SignInForm
    password: Secret


class SetStorageState(ProjectsRequest[AccountView]):
    person: Id
    project: str
    state: StorageState


class RemoveAccount(ProjectsRequest[AccountView]):
    person: Id
    project: str


class BrowserAccess(Reply):
    form: SignInForm | None = None
    password: OptionalSecret = None
    state: StorageState | None = None
    revision: str = Field(default="", description="Changes when a person changes the account.")
    withheld: bool = Field(default=False, description="The session's ref is not approved for the account.")
    masks: tuple[str, ...] = Field(default=(), repr=False, description="Secrets that a page might show.")


class GetBrowserAccess(ProjectsRequest[BrowserAccess]):
    spec: SessionSpec


class KeepSignIn(ProjectsRequest[Done]):
    """Nothing is kept if the account has changed since `revision`."""

    project_id: Id
    revision: str
    state: StorageState
