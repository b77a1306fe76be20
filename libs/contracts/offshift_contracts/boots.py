"""How a project boots, and what its sandboxes are given."""

from typing import Annotated

from pydantic import Field, StringConstraints

from offshift_contracts.access import ProjectsRequest, SecretValues
from offshift_contracts.ids import Id
from offshift_contracts.message import Model, Reply

Script = Annotated[str, StringConstraints(min_length=1, max_length=65_536)]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]{0,39}$")]
Port = Annotated[int, Field(ge=1024, le=65_535)]


class Companion(Model):
    """A service that is private to one sandbox. `postgres` and `redis` need only their name."""

    name: Name
    command: Script | None = Field(default=None, description="Runs it in the foreground.")
    port: Port | None = None


class McpServer(Model):
    """Either a command that runs in the sandbox, or an address that the sandbox may reach."""

    command: tuple[str, ...] = ()
    url: str | None = None


class BootSettings(Model):
    """What is unset comes from `.offshift/`, else `.devcontainer/`, else what the repository's files suggest."""

    setup: Script | None = None
    start: Script | None = None
    port: Port | None = None
    ready_path: Annotated[str, StringConstraints(pattern=r"^/[!-~]*$")] | None = None
    setup_inputs: tuple[str, ...] = Field(default=(), description="More paths whose change makes setup run again.")
    system_packages: tuple[Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+.-]+$")], ...] = ()
    companions: tuple[Companion, ...] = ()
    image: str | None = Field(default=None, description="For Docker sandboxes.")
    allowed_hosts: tuple[str, ...] = ()
    instructions: Annotated[str, StringConstraints(max_length=65_536)] = ""
    mcp_servers: dict[Name, McpServer] = {}


class ProjectAccess(Reply):
    settings: BootSettings = BootSettings()
    variables: dict[str, str] = Field(default={}, description="Values that are not secret.")
    secrets: SecretValues = {}
    tokens_left: int | None = Field(default=None, description="Under the tightest quota on model tokens.")
    quota: str = Field(default="", description="What to say when those are used up.")
    may_run: bool = Field(default=True, description="False once the project, or the person's right to it, is gone.")


class GetProjectAccess(ProjectsRequest[ProjectAccess]):
    """A host asks at each boot and turn. `secrets` is the session's own flag; they are given only if it still holds."""

    session: Id
    project: str | None
    person: Id
    secrets: bool
