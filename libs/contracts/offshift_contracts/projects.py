"""Projects: their settings, members, secrets and variables. A request names a project, and an event gives its id."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from offshift_contracts.access import Permission, ProjectsRequest, SecretText, check_fits
from offshift_contracts.boots import BootSettings, Name
from offshift_contracts.commands import Line
from offshift_contracts.events import SessionSpec
from offshift_contracts.ids import Id
from offshift_contracts.message import Data, Model, Reply, ReplyT, Request, upcasts
from offshift_contracts.people import DirectoryChange, DirectoryEvent, Role
from offshift_contracts.values import Backend, Provider

Source = Literal["entered", "organization_key", "setup_assistant"]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,127}$")]


class ProjectSettings(Model):
    repository: Line
    agent: Line | None = Field(default=None, description="The default. With one set, a coding agent is connected.")
    model: Line | None = Field(default=None, description="The default, for that agent.")
    sandbox: Backend = "bubblewrap"
    approved_refs: tuple[Line, ...] = Field(default=(), description="Given the secrets, as the default branch is.")
    workflow_changes: bool = Field(default=False, description="Whether changes to .github/workflows are published.")
    boot: BootSettings = BootSettings()


class ValueInfo(Model):
    """An environment variable of the project's sandboxes."""

    name: str
    secret: bool
    value: str | None = Field(description="Null for a secret.")
    source: Source
    set_by: str
    set_at: datetime


class ProjectSummary(Model):
    project: str
    repository: str
    role: Role | Literal["admin"] = Field(description="Of the person who asked.")


class ProjectView(ProjectSummary, Reply):
    id: str = Field(description="Unlike the name, never used again.")
    permissions: tuple[Permission, ...] = Field(description="Of the person who asked.")
    settings: ProjectSettings
    members: dict[str, Role]
    values: tuple[ValueInfo, ...]


class ProjectList(Reply):
    projects: tuple[ProjectSummary, ...]


class GetProject(ProjectsRequest[ProjectView]):
    person: Id
    project: str


class ListProjects(ProjectsRequest[ProjectList]):
    """Those that the person may read; with `repository`, only those of that repository, however its URL is spelt."""

    person: Id
    repository: str | None = None


class AddProject(DirectoryChange):
    project: Name
    settings: dict[str, Any]


class ChangeProject(DirectoryChange):
    """Each field of `settings`, and of its `boot`, replaces the one before. Null restores the default."""

    project: str
    settings: dict[str, Any]


class DeleteProject(DirectoryChange):
    project: str


class SetMember(DirectoryChange):
    project: str
    user: Id
    role: Role | None = Field(description="Null removes the member.")


class SetValues(DirectoryChange):
    """All of them, or none. With the source `organization_key`, each value names a provider, whose key is meant."""

    project: str
    secret: bool
    source: str = "entered"
    values: Annotated[dict[VariableName, SecretText | Literal[""]], Field(repr=False)]

    @model_validator(mode="after")
    def _fits(self) -> Self:
        check_fits(self.values)
        return self


class RemoveValue(DirectoryChange):
    project: str
    secret: bool
    name: str


class Scrubbed(Reply):
    texts: tuple[str, ...]


class ScrubTexts(ProjectsRequest[Scrubbed]):
    """The texts without the project's secrets."""

    project_id: Id
    texts: Annotated[tuple[str, ...], Field(repr=False)]


class SpecOfSession(Reply):
    spec: SessionSpec


class SessionsQuery(Request[ReplyT], Generic[ReplyT]):
    """What the projects service asks of the sessions service."""

    topic = "sessions"


class GetSessionSpec(SessionsQuery[SpecOfSession]):
    session: Id


class ProjectEvent(DirectoryEvent):
    topic = "directory"

    project_id: Id


class ProjectAdded(ProjectEvent):
    project: str
    settings: ProjectSettings


class ProjectChanged(ProjectEvent):
    settings: ProjectSettings


class ProjectDeleted(ProjectEvent):
    project: str


class MemberSet(ProjectEvent):
    user: Id
    role: Role | None


class VariableSet(ProjectEvent):
    name: str
    value: str
    source: Source


class SecretSet(ProjectEvent):
    version = 2

    name: str
    source: Source
    stored_as: Id | None = Field(description="Names the encrypted value, which is kept outside the log.")
    provider: Provider | None = Field(default=None, description="Whose key an `organization_key` hands over.")
    size: int = Field(description="Its bytes as JSON, rounded up so that they do not tell its length.")


@upcasts("offshift.directory.secret_set.v1")
def _size_in_bytes(data: Data) -> Data:
    return data | {"size": data["kibibytes"] * 1024}


class ValueRemoved(ProjectEvent):
    name: str
