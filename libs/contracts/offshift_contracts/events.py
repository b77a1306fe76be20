"""What the sessions service decides."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from offshift_contracts.ids import Commit, Id
from offshift_contracts.message import Event, Model
from offshift_contracts.values import (
    Answer,
    Author,
    Blob,
    Changes,
    Checkpoint,
    Failure,
    Note,
    Outcome,
    Provider,
    Question,
    Review,
)

PromptKind = Literal["prompt", "publish"]


class SessionEvent(Event):
    topic = "session"


class Errand(Model):
    """What sets apart a session that a service starts for its own ends."""

    name: str = Field(description="What it is for, such as `boot` or `repair`.")
    steps: bool = Field(default=True, description="Whether the boot goes on past the checkout.")
    seed: Id | None = Field(default=None, description="A session whose saved work this one starts from.")
    accepted: bool = Field(default=False, description="A person has accepted the steps in the seed's work.")
    checkout_of: Id | None = Field(default=None, description="A session whose failed boot's checkout it works in.")
    instructions: str = ""
    tools: str | None = Field(default=None, description="The service whose tools are the agent's only ones.")


class Seed(Model):
    base: Commit | None
    ref: str | None
    hosts: tuple[str, ...]
    checkpoint: Checkpoint


class Onto(Model):
    """An open pull request whose branch takes a session's work. The publisher checks it with GitHub each time."""

    number: int = Field(gt=0)


class SessionSpec(Model):
    """What a session works on, and with what."""

    repository: str
    ref: str | None = None
    agent: str
    provider: Provider | None = None
    model: str | None = None
    backend: str = "bubblewrap"
    publish: bool = True
    onto: Onto | None = None
    project: str | None = None
    secrets: bool = Field(default=False, description="Whether its ref is approved for the project's secrets.")
    project_id: Id | None = Field(default=None, description="Unlike the project's name, never used again.")
    approved_as: str | None = Field(default=None, description="The listed ref that it owes the secrets to, if any.")
    notice: str | None = Field(default=None, description="What its people should know, such as why it has none.")
    errand: Errand | None = None


class SessionStarted(SessionEvent):
    """The first event of a session: what it works on, and with which agent."""

    session: Id
    spec: SessionSpec
    owner: Id
    title: str
    seed: Seed | None = None


class PromptQueued(SessionEvent):
    """A prompt was accepted. One of the kind `publish` asks no agent: in its turn it publishes the saved work."""

    prompt: Id
    kind: PromptKind = "prompt"
    text: str
    sender: Id
    author: Author
    caller: str = Field(description="The service that is to tell the sender the answer.")
    reply_to: str = Field(default="", description="The caller's own note of where to answer.")
    review: Review | None = None


class SandboxRequested(SessionEvent):
    """The session needs a sandbox, and waits for a host with room."""

    sandbox: Id
    backend: str


class SandboxLeased(SessionEvent):
    """A host has claimed the sandbox. From here on, only reports that carry this fence are taken."""

    sandbox: Id
    host: str
    owner: Id
    fence: int


class SandboxReleased(SessionEvent):
    """The session has given up its sandbox."""

    sandbox: Id
    reason: str


class SandboxKept(SessionEvent):
    """Something other than an agent uses the sandbox, such as a browser, so its idle time starts again."""

    sandbox: Id


class TurnStarted(SessionEvent):
    """The agent is given a prompt, or the answers to its questions."""

    prompt: Id
    turn: int


class StopRequested(SessionEvent):
    """Someone has asked to stop a prompt."""

    prompt: Id


class InputRequested(SessionEvent):
    """The agent has questions, and the prompt pauses until they are answered."""

    prompt: Id
    pause: int
    questions: tuple[Question, ...]
    expires_at: datetime


class InputAnswered(SessionEvent):
    """A person has answered or declined some of a pause's questions."""

    request: Id
    pause: int
    answers: tuple[Answer, ...]
    secrets: Id | None = Field(default=None, description="Names the secret values, which the projects service holds.")


class PublishRequested(SessionEvent):
    """The saved work is to be pushed."""

    prompt: Id
    repository: str
    branch: str
    base: Commit | None
    head: Commit
    previous: Commit | None = Field(default=None, description="The `head` that was last published.")
    work: Blob
    masks: Blob | None = None
    author: Author
    files: tuple[str, ...] | None = Field(default=None, description="Those that a person chose, if not all.")


class Published(SessionEvent):
    """The work was pushed. `commit` is the branch's tip: `head`, or a merge of it with what someone else pushed."""

    prompt: Id
    branch: str
    head: Commit
    commit: Commit
    pull_request: str | None = Field(default=None, description="Its web address, for a repository on GitHub.")


class PublishRefused(SessionEvent):
    """The work was not published. It stays saved."""

    prompt: Id
    failure: Failure


class PromptSettled(SessionEvent):
    """A prompt's one answer."""

    prompt: Id
    outcome: Outcome
    answer: str = ""
    failure: Failure | None = None
    branch: str | None = None
    pull_request: str | None = None
    changes: Changes = Changes()
    caller: str
    reply_to: str = ""

    @property
    def why_not_completed(self) -> str | None:
        if self.outcome == "completed":
            return None
        return self.failure.message if self.failure else "stopped"


class NoteAttached(SessionEvent, Note):
    """A service has reported on the session's work, such as whether a fix holds."""


class SessionFailed(SessionEvent):
    """The session's sandbox has failed. A follow-up tries a new one."""

    failure: Failure


class ExecutionSwitched(SessionEvent):
    """The one event of the operator's log, `operator_execution`."""

    disabled: bool
    reason: str
