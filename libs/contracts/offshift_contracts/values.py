"""Values that several messages share."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from offshift_contracts import limits
from offshift_contracts.ids import Commit, Id
from offshift_contracts.message import Model

BUILT_IN_AGENTS = ("claude", "codex", "opencode", "shell")

Outcome = Literal["completed", "failed", "cancelled"]
Backend = Literal["bubblewrap", "docker"]
Provider = Literal["anthropic", "openai"]
FilePath = Annotated[str, StringConstraints(min_length=1, max_length=4096)]
IdentityText = Annotated[str, StringConstraints(min_length=1, max_length=320, pattern=r"^[^<>\x00-\x1f]+$")]


class Cause(StrEnum):
    """The codes of failures. A reader must expect others, from a newer sender."""

    CLONE_FAILED = "clone_failed"
    REF_NOT_FOUND = "ref_not_found"
    SETUP_FAILED = "setup_failed"
    START_FAILED = "start_failed"
    SECRET_MISSING = "secret_missing"
    WORKSPACE_INCOMPLETE = "workspace_incomplete"
    BOOT_TIMEOUT = "boot_timeout"
    SANDBOX_START_FAILED = "sandbox_start_failed"
    SANDBOX_LOST = "sandbox_lost"
    SANDBOX_LIMIT = "sandbox_limit"
    HOST_LOST = "host_lost"
    AGENT_START_FAILED = "agent_start_failed"
    AGENT_REFUSED = "agent_refused"
    AGENT_FAILED = "agent_failed"
    AGENT_CRASHED = "agent_crashed"
    MODEL_ERROR = "model_error"
    TURN_TIMEOUT = "turn_timeout"
    MODEL_LIMIT = "model_limit"
    QUOTA_EXCEEDED = "quota_exceeded"
    OUTPUT_CUT = "output_cut"
    UNREADABLE_OUTPUT = "unreadable_output"
    BRANCH_NOT_MERGED = "branch_not_merged"
    CONVERSATION_LOST = "conversation_lost"
    CHECKPOINT_FAILED = "checkpoint_failed"
    SUBMODULE_CHANGED = "submodule_changed"
    INPUT_EXPIRED = "input_expired"
    EXECUTION_DISABLED = "execution_disabled"
    PUSH_REFUSED = "push_refused"
    SECRET_IN_CHANGE = "secret_in_change"
    FORBIDDEN = "forbidden"
    WORK_CHANGED = "work_changed"
    WORKFLOW_CHANGE = "workflow_change"
    PULL_REQUEST_REFUSED = "pull_request_refused"


class Failure(Model):
    code: str
    message: str


class Author(Model):
    """A person as git names them."""

    name: IdentityText
    email: IdentityText


class Blob(Model):
    """A file that travels through the object store in sealed pieces."""

    id: Id
    size: int
    piece_bytes: int = Field(default=2 * 1024 * 1024, gt=0)


class Changes(Model):
    """The size of a session's work against its base commit."""

    files: int = 0
    insertions: int = 0
    deletions: int = 0
    diffstat: str = ""


class Checkpoint(Model):
    """All that a new sandbox needs to carry on. Its blobs are sealed with the session's key."""

    head: Commit | None = Field(description="The workspace's last commit; null while the repository has none.")
    snapshot: Commit | None = Field(description="`head`, or a commit on top of it that holds uncommitted work.")
    work: Blob | None = Field(default=None, description="A git bundle of `snapshot`, less the base commit's history.")
    conversation: Blob | None = Field(default=None, description="A tar of the agent's own conversation files.")
    conversation_id: str | None = None
    masks: Blob | None = Field(default=None, description="Secret answers that the files above may still hold.")
    passwords: Blob | None = Field(default=None, description="Likewise, test accounts'. These may be published.")
    changes: Changes = Changes()

    @property
    def blobs(self) -> list[Blob]:
        return [blob for blob in (self.work, self.conversation, self.masks, self.passwords) if blob]


class Review(Model):
    """What a person has read and wants published."""

    snapshot: Commit = Field(description="The saved work that they read. If it has changed since, nothing is pushed.")
    files: Annotated[tuple[FilePath, ...], Field(min_length=1, max_length=10_000, fail_fast=True)] | None = Field(
        default=None, description="Only these files' changes, as one commit. Either name of a renamed file will do."
    )


class Picture(Model):
    media_type: Literal["image/png", "image/jpeg"]
    data: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/]+={0,2}$", max_length=limits.PICTURE_CHARACTERS)] = (
        Field(description="In base64.")
    )


class NoteRow(Model):
    label: Annotated[str, StringConstraints(max_length=1000)]
    result: Annotated[str, StringConstraints(max_length=1000)]
    before: Picture | None = None
    after: Picture | None = None


class Note(Model):
    """What a service has found out about a session's work, such as whether a fix holds."""

    note: Id
    title: Annotated[str, StringConstraints(max_length=200)]
    text: Annotated[str, StringConstraints(max_length=10_000)] = ""
    rows: Annotated[tuple[NoteRow, ...], Field(max_length=1000, fail_fast=True)] = ()
    link: Annotated[str, StringConstraints(pattern=r"^/[a-z][A-Za-z0-9/_.-]{0,500}$")] | None = Field(
        default=None, description="The path of a web page with more."
    )


class Question(Model):
    """One input request. The answer to a secret one reaches the agent's commands as the variable `name`."""

    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
    kind: Literal["text", "choice", "confirm", "secret"]
    text: Annotated[str, StringConstraints(min_length=1, max_length=10_000)]
    choices: Annotated[
        tuple[Annotated[str, StringConstraints(max_length=1000)], ...], Field(max_length=50, fail_fast=True)
    ] = ()


class Answer(Model):
    """`value` is "yes" or "no" for a confirmation, and null for a secret or a decline."""

    name: str
    value: str | None = None
    declined: bool = False
