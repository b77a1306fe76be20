"""What is asked of the projects service. Secret values travel only here, by request and reply."""

import re
from datetime import datetime
from typing import Annotated, Generic, Literal

from pydantic import Field, StringConstraints

from offshift_contracts import limits
from offshift_contracts.commands import Line
from offshift_contracts.ids import Id
from offshift_contracts.message import Done, Event, Model, Reply, ReplyT, Request
from offshift_contracts.values import Author, Provider

Action = Literal["run_session", "read_session", "answer_input_request", "operate"]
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


class Authorize(ProjectsRequest[Person]):
    """Refused unless the person may do this."""

    person: Id
    action: Action


class Admission(Reply):
    author: Author
    repository: str
    provider: Provider | None


class Admit(ProjectsRequest[Admission]):
    """Refused unless the person may run this agent on this target, and the agent has the key that it needs."""

    person: Id
    target: str
    agent: str
    model: str | None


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
    secrets: Id
    values: SecretValues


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
