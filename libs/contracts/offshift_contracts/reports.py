"""What a sandbox host reports beside the transcript. Each report becomes one event of the session's log."""

from pydantic import Field

from offshift_contracts.ids import Commit, Id
from offshift_contracts.message import Event
from offshift_contracts.values import Checkpoint, Failure, Question


class SandboxEvent(Event):
    topic = "sandbox"

    sandbox: Id


class BootStepStarted(SandboxEvent):
    """A step of the boot has begun."""

    step: str


class BootPlanned(SandboxEvent):
    """What the boot is about to run, and the `.offshift/` files that would make it run unaided."""

    source: str
    steps: tuple[str, ...]
    prebuilt: bool
    files: dict[str, str] = {}


class CheckedOut(SandboxEvent):
    """The repository is in the workspace, at this commit."""

    commit: Commit | None = Field(description="Null for a repository without commits.")
    ref: str


class SandboxReady(SandboxEvent):
    """The boot has succeeded."""

    port: int | None = Field(default=None, description="Where the app answers, if the boot starts one.")
    hosts: tuple[str, ...] = Field(default=(), description="The hosts that setup reached, which the agent may too.")


class HostRefused(SandboxEvent):
    """The sandbox tried to reach a host that it may not."""

    host: str
    reason: str


class ModelUsed(SandboxEvent):
    """One model request that succeeded, as the broker counted it. Cached tokens are part of the input."""

    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    sender: Id | None = Field(default=None, description="Whose usage it is. The sessions service fills this in.")
    project_id: Id | None = Field(default=None, description="Likewise.")


class ModelFailed(SandboxEvent):
    """One model request that failed. The agent tries again or ends its turn."""

    message: str


class TurnEnded(SandboxEvent):
    """The agent has finished and its work is saved. With questions and no failure, the prompt pauses."""

    turn: int
    answer: str = ""
    failure: Failure | None = None
    questions: tuple[Question, ...] = ()
    checkpoint: Checkpoint | None = None


class SandboxClosed(SandboxEvent):
    """The sandbox ended between turns, with all its work saved."""

    turn: int | None = Field(description="No later turn began there. Null if the host cannot tell.")
    reason: str


class ErrorReported(SandboxEvent):
    """An error that names no prompt. A fatal one fails every unfinished prompt; another changes nothing."""

    failure: Failure
    fatal: bool
    checkpoint: Checkpoint | None = Field(default=None, description="The work of a turn that it cut short.")
