"""Between the sessions service and a sandbox host.

The host says what it has seen, and the reply says what it is to do. Either can be repeated or lost.
"""

from typing import Generic

from pydantic import Field

from offshift_contracts.events import SessionSpec
from offshift_contracts.ids import Commit, Id
from offshift_contracts.message import Done, Model, Reply, ReplyT, Request, Tagged
from offshift_contracts.values import Answer, Author, Checkpoint, Question

# The refusal that tells a host that a sandbox is not its own any more.
FENCED = "fenced"


class SandboxRequest(Request[ReplyT], Generic[ReplyT]):
    topic = "sessions"

    session: Id
    sandbox: Id


class Lease(Reply):
    fence: int
    reported: int = Field(description="How many of this sandbox's reports the log holds.")
    seconds: float = Field(description="The lease lapses unless the host syncs this often.")
    spec: SessionSpec
    author: Author | None = Field(description="Of the prompt that the sandbox boots for.")
    base: Commit | None = Field(description="Where an earlier sandbox of the session started from.")
    checkpoint: Checkpoint | None
    checkpoint_session: Id = Field(description="Whose key the checkpoint is sealed with.")
    sender: Id = Field(description="Of the prompt that the sandbox boots for, else the session's owner.")
    hosts: tuple[str, ...] | None = Field(description="Those that setup reached before any agent could edit it.")


class ClaimSandbox(SandboxRequest[Lease]):
    """The first host to ask gets the sandbox. A new `owner` process on that host fences the one before."""

    host: Id
    owner: Id


class Turn(Model):
    """One run of the agent: for a prompt's text, or for the answers to its pause."""

    number: int
    prompt: Id
    text: str
    title: str
    sender: Id
    author: Author
    branch: str | None = Field(description="The session's published branch, where others may have pushed.")
    questions: tuple[Question, ...] = ()
    answers: tuple[Answer, ...] = ()
    secrets: tuple[tuple[Id, str], ...] = Field(default=(), description="The prompt's secrets: held as, and name.")
    requests: int = Field(default=0, description="Model requests that the prompt has used in earlier turns.")
    tokens: int = 0


class Assignment(Reply):
    reported: int
    released: bool = False
    turn: Turn | None = None
    stop: int | None = Field(default=None, description="The turn that is to stop.")


class SyncSandbox(SandboxRequest[Assignment]):
    """Append the reports numbered from `after` + 1, and renew the lease."""

    fence: int
    after: int
    reports: tuple[Tagged, ...] = ()
    turn: int = Field(description="The last turn that the host has been given.")


class HostRequest(Request[ReplyT], Generic[ReplyT]):
    """Sent to one host."""

    topic = "host"

    sandbox: Id


class WakeSandbox(HostRequest[Done]):
    """The assignment has changed: sync now."""


class RunStatus(Reply):
    status: str


class ProbeSandbox(HostRequest[RunStatus]):
    pass
