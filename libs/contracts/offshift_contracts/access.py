"""What is asked of the projects service. Secret values travel only here, by request and reply."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Generic, Literal, Self

from pydantic import Field, StringConstraints, model_validator
from pydantic_core import to_json

from offshift_contracts import limits
from offshift_contracts.commands import Line
from offshift_contracts.events import SessionSpec
from offshift_contracts.ids import Id
from offshift_contracts.message import Done, Event, Model, Reply, ReplyT, Request
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Author, Provider

Permission = Literal[
    "read_project",
    "run_session",
    "answer_input_request",
    "publish_pull_request",
    "take_over_browser",
    "manage_recordings",
    "replace_scenarios",
    "manage_project",
    "manage_project_secrets",
    "manage_credentials",
    "manage_people",
    "manage_api_keys",
    "operate",
]
KeyName = Literal["anthropic", "openai", "git-token", "ssh-key"]
SecretText = Annotated[str, StringConstraints(min_length=1, max_length=limits.SECRET_CHARACTERS)]
# `repr=False` holds only on a field's outermost type.
Secret = Annotated[SecretText, Field(repr=False)]
OptionalSecret = Annotated[SecretText | None, Field(repr=False)]
SecretValues = Annotated[dict[str, SecretText], Field(repr=False)]


class ProjectsRequest(Request[ReplyT], Generic[ReplyT]):
    topic = "projects"


class Person(Reply):
    id: Id
    author: Author


class Authenticate(ProjectsRequest[Person]):
    token: Secret


class Grant(Person):
    project_ids: tuple[Id, ...] | None = Field(
        default=None, description="For `anywhere`: where, or null for everywhere."
    )


class Checked(ProjectsRequest[ReplyT], Generic[ReplyT]):
    topic = "projects"

    person: Id
    via: str | None = Field(default=None, description="The service that asked the sender. A bot needs a linked person.")


class Authorize(Checked[Grant]):
    """Refused unless the person may do this: 404 if they may not even read the project, else 403.

    With no project it asks about the server and the sessions that belong to none, which are the admins'.
    """

    action: Permission
    project: str | None = None
    project_id: Id | None = Field(default=None, description="A session's own. It wins over the name.")
    anywhere: bool = Field(default=False, description="Ask in which projects they may, and not whether.")


class SandboxQuota(Model):
    scope: str
    holder: Id
    name: str
    limit: int


class Admission(Reply):
    author: Author
    spec: SessionSpec
    must_scrub: bool = Field(description="Whether the project has secrets.")
    sandbox_quotas: tuple[SandboxQuota, ...]


class Admit(Checked[Admission]):
    """Refused unless the person may run this agent on this target, and the agent has its key and tokens left."""

    target: str
    ref: str | None = None
    agent: str | None = None
    model: str | None = None
    backend: str | None = None
    secrets: bool = True
    ref_published_by: SessionSpec | None = Field(default=None, description="The session whose own branch `ref` is.")
    ref_published_at: str | None = Field(default=None, description="The commit that it last pushed there.")


class AdmitFollowUp(Checked[Admission]):
    spec: SessionSpec


class RotateMasterKey(ProjectsRequest[Done]):
    person: Id


class SetKey(ProjectsRequest[Done]):
    """`host` says which git host a token or an SSH key is for."""

    person: Id
    name: KeyName
    host: Line | None = None
    value: Secret


class RemoveKey(ProjectsRequest[Done]):
    person: Id
    name: KeyName
    host: Line | None = None


class KeyInfo(Model):
    name: str
    host: str | None
    set_at: datetime | None = Field(description="Null for a key that comes from a setting.")


class KeyList(Reply):
    keys: tuple[KeyInfo, ...]


class ListKeys(ProjectsRequest[KeyList]):
    person: Id


class GitCredential(Reply):
    token: OptionalSecret = None
    ssh_key: OptionalSecret = None


class GetGitCredential(ProjectsRequest[GitCredential]):
    session: Id
    repository: str


class ModelAccess(Model):
    provider: Provider
    base_url: str
    key: OptionalSecret


class SessionKeys(Reply):
    seal: Secret = Field(description="The key of the session's checkpoints, 32 bytes in hex.")
    model: ModelAccess | None = None


class GetSessionKeys(ProjectsRequest[SessionKeys]):
    session: Id
    provider: Provider | None = None


class HoldSecrets(ProjectsRequest[Done]):
    """Hold secret answers under the id `secrets` until `prompt` has settled."""

    person: Id
    session: Id
    prompt: Id
    project: str | None = None
    secrets: Id
    values: SecretValues

    @model_validator(mode="after")
    def _fits(self) -> Self:
        check_fits(self.values)
        return self


class HeldSecrets(Reply):
    values: SecretValues


class GetHeldSecrets(ProjectsRequest[HeldSecrets]):
    session: Id
    secrets: tuple[tuple[Id, str], ...] = Field(description="Each one's `secrets` id and name.")


class KeyEvent(Event):
    """A change in the projects service's log `keys`. The record's actor is the person who made it."""

    topic = "keys"

    name: KeyName
    host: str | None


class KeySet(KeyEvent):
    stored_as: Id = Field(description="Names the encrypted value, which is kept outside the log so that it can go.")


class KeyRemoved(KeyEvent):
    pass


_VARIABLE_BYTES = 128 * 1024
_RESERVED_NAMES = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|PWD|TMPDIR|IFS|ENV|BASH_\w+|BASHOPTS|SHELLOPTS|PS4|PROMPT_COMMAND|GCONV_PATH"
    r"|PYTHON(PATH|HOME|STARTUP)|NODE_(OPTIONS|PATH|EXTRA_CA_CERTS|USE_ENV_PROXY)|SSL_CERT_(FILE|DIR)|IS_SANDBOX"
    r"|(HTTPS?|ALL|NO|FTP)_PROXY|OPENAI_(API_KEY|BASE_URL)|CLAUDECODE"
    r"|(LD|XDG|GIT|OFFSHIFT|ANTHROPIC|CLAUDE|CODEX|OPENCODE)_\w*",
    re.IGNORECASE,
)


def check_secret_name(name: str) -> None:
    """A secret becomes an environment variable, so some names are not free."""
    if _RESERVED_NAMES.fullmatch(name):
        raise ValueError(f"a secret cannot be named {name}: that variable changes how the sandbox or its agent runs")


def check_variable(name: str, value: str) -> None:
    """Refuse what cannot be in a sandbox's environment."""
    try:
        check_secret_name(name)
    except ValueError as error:
        raise Refusal("invalid_secret", str(error)) from None
    if "\0" in name + value:
        raise Refusal("invalid_secret", "a secret becomes an environment variable, which cannot hold a NUL")
    if len(f"{name}={value}".encode()) >= _VARIABLE_BYTES:
        raise Refusal("invalid_secret", f"{name} is too long: Linux allows a variable {_VARIABLE_BYTES:,} bytes")


def json_size(values: Mapping[str, str]) -> int:
    return len(to_json(values))


def check_fits(values: Mapping[str, str]) -> None:
    """A refusal and not a validation error, so that a sender that builds such a request passes the cause on."""
    if (size := json_size(values)) > limits.SECRETS_BYTES:
        detail = f"these values have {size:,} bytes together as JSON, and the limit is {limits.SECRETS_BYTES:,}"
        raise Refusal("secrets_too_large", detail)
