"""What a caller, such as the gateway or a bot, asks of the sessions service for a person."""

from typing import Annotated, Generic

from pydantic import AfterValidator, Field, StringConstraints

from offshift_contracts import limits
from offshift_contracts.events import Errand, Onto
from offshift_contracts.ids import Id, new_id
from offshift_contracts.message import Done, Reply, ReplyT, Request
from offshift_contracts.values import Answer, Author, Note, Review
from offshift_contracts.views import ExecutionView, SessionList, SessionView


def _checked_prompt(text: str) -> str:
    if not text.strip():
        raise ValueError("the prompt is empty")
    if (size := len(text.encode())) > limits.PROMPT_BYTES:
        raise ValueError(f"the prompt has {size:,} bytes, and the limit is {limits.PROMPT_BYTES:,}")
    return text


PromptText = Annotated[str, AfterValidator(_checked_prompt)]
Line = Annotated[str, StringConstraints(min_length=1, max_length=4096, pattern=r"^[^\x00-\x1f]+$")]


class PersonRequest(Request[ReplyT], Generic[ReplyT]):
    """A request that is checked against the rights of `person`."""

    topic = "sessions"

    person: Id


class SessionRequest(PersonRequest[ReplyT], Generic[ReplyT]):
    topic = "sessions"

    session: Id


class Enqueue(SessionRequest[SessionView]):
    """The caller chooses `prompt`, the id. A repeated id queues nothing."""

    topic = "sessions"

    prompt: Id
    key: Id | None = Field(default=None, description="How `prompt` starts. Refused if another prompt's id does too.")
    author: Author | None = Field(default=None, description="The commit's author; by default, the person.")
    reply_to: str = ""


class StartSession(Enqueue):
    text: PromptText
    target: Line = Field(description="A project's name, a git URL or a path.")
    ref: Line | None = None
    agent: Line | None = Field(default=None, description="By default the project's, else `claude`.")
    model: Line | None = None
    backend: Line | None = Field(default=None, description="By default the project's, else `bubblewrap`.")
    secrets: bool = Field(default=True, description="False withholds the project's secrets, whatever the ref.")
    publish: bool = True
    onto: Onto | None = None
    errand: Errand | None = Field(default=None, description="Only projects and evaluations may set one.")


class SendPrompt(Enqueue):
    text: PromptText


class PublishAgain(Enqueue):
    review: Review | None = None


class AttachNote(SessionRequest[SessionView], Note):
    """A repeated `note` attaches nothing. The session's pull request shows the last one."""


class StopPrompt(SessionRequest[SessionView]):
    """Stop the prompt if it runs or waits, or withdraw it if it is queued."""

    prompt: Id


class ReleaseSandbox(SessionRequest[SessionView]):
    """Stop every unfinished prompt, and release the sandbox unless a turn's work is still to be saved."""


class AnswerQuestions(SessionRequest[SessionView]):
    """Secret values are handed to the projects service first; `secrets` is the id they are held under."""

    request: Id = Field(default_factory=new_id, description="Tells a repeat of this request from a second answer.")
    pause: int
    answers: Annotated[tuple[Answer, ...], Field(min_length=1, max_length=limits.QUESTIONS_PER_PAUSE)]
    secrets: Id | None = None


class GetSession(SessionRequest[SessionView]):
    pass


class ListSessions(PersonRequest[SessionList]):
    """Newest first, from the one after `after`."""

    after: Id | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class LogPage(Reply):
    """Records from `after` + 1 on, one a line, exactly as stored. `end` is the position of the log's last."""

    lines: str
    end: int


class ReadLog(SessionRequest[LogPage]):
    after: Annotated[int, Field(ge=0, lt=2**63)] = 0


class SwitchExecution(PersonRequest[ExecutionView]):
    disabled: bool
    reason: Annotated[str, StringConstraints(max_length=1000)] = ""


class GetExecution(PersonRequest[ExecutionView]):
    pass


class RebuildViews(PersonRequest[Done]):
    """Drop every view and build it again from the logs."""
