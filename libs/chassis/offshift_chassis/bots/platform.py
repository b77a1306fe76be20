"""What a bot's author implements, and the values that cross between a platform and the shared parts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Literal

from aiohttp import web

from offshift_chassis.jobs import TryAgain
from offshift_contracts.events import Onto
from offshift_contracts.message import Data, Model
from offshift_contracts.transcript import PlanStep
from offshift_contracts.values import Outcome, Question


class Forged(Exception):
    """A wrong signature or a stale timestamp. The request is answered with 401, and nothing is stored."""


class Declined(TryAgain):
    """The platform heard the request and did not carry it out, for a reason that may never pass."""


class Delivery(Model):
    key: str
    """The same for every repeat of one thing that someone said."""
    thread: str
    """Names the conversation. It has one session, and its deliveries are handled in order."""
    payload: Data


class Said(Model):
    """What someone said. An `ask` starts a session, follows up, or answers the open question."""

    sender: str
    """The account, as it is linked to a person."""
    address: Data
    """Whatever `post` needs to reply. It is kept in the session's log, so it is small and holds no secret."""
    intent: Literal["ask", "stop", "answer"] = "ask"
    text: str = ""
    typed: bool = False
    """Whether `text` is only what the sender wrote. No other text is given to the `shell` agent, which runs it."""
    addressed: bool = True
    """False for a remark that does not name the bot: it counts only in a thread that the bot is already in."""
    session: str | None = None
    """A session for a thread that has none yet, such as the one whose pull request this is."""
    prompt: str | None = None
    """For `stop`: the one prompt to stop. By default, every unfinished one."""
    pause: int = 0
    question: str = ""
    """For `answer`, as from a button: `Post.pause` and the question's name. `text` is the value."""
    refusal: str | None = None
    """Why the platform's own rules turn this down. It is said in the thread, and nothing starts."""


class Opening(Model):
    """How a thread's session starts. Without a target, the sender's only project is taken, or they are asked."""

    target: str | None = None
    ref: str | None = None
    onto: Onto | None = None
    secrets: bool = True
    """False withholds the project's secrets, as for code from a fork."""
    publish: bool = True
    context: str = ""
    """What the agent should know besides the request, such as the thread or the issue."""


class Activity(Model):
    """The latest that the agent did. It is cut to fit one line or a few."""

    kind: Literal["thought", "action"]
    text: str
    tool: str = ""


class Post(Model):
    """One reply. `text` is whole, untrusted Markdown that fits `text_limit`: escape it, so that it pings nobody.

    progress  the state of `prompt`, never after its answer. The last one has `outcome`, and comes just before that.
    question  `question` is set. A secret one must offer no way to answer; its `text` says what to do.
    answer    a prompt's one answer, with `outcome`, and the agent's last `plan` if this replica saw it.
              `status` is `working` if the thread is owed another
    refusal   why what someone said started nothing. `status` is what goes on all the same: `waiting` for an answer,
              `working`, `idle` after a stop that found nothing, or else empty
    """

    id: str
    """Mark the message with it, so that `find` can tell."""
    kind: Literal["progress", "question", "answer", "refusal"]
    thread: str
    address: Data
    text: str
    session: str | None = None
    prompt: str | None = None
    link: str | None = None
    outcome: Outcome | None = None
    pull_request: str | None = None
    pause: int = 0
    question: Question | None = None
    status: str = ""
    activity: Activity | None = None
    plan: tuple[PlanStep, ...] = ()
    replaces: str | None = None
    """With `edits_progress`: the message to change, as `post` or `find` returned it."""


class Platform(ABC):
    """A method that calls out raises `jobs.TryAgain(reason, after=seconds)` for a rate limit, an outage or a bad
    token, and `jobs.GiveUp` only for what can never work, such as a deleted thread. A refusal that may be either is
    `Declined`. Other errors are retried too.
    """

    text_limit: ClassVar[int]
    progress_seconds: ClassVar[float] = 2
    """The least time between two progress posts, over all prompts. A prompt's first and last do not wait."""
    edits_progress: ClassVar[bool] = False
    """Whether a prompt has one progress message, changed in place. Its posts then all have the same id."""

    def length(self, text: str) -> int:
        """How much of `text_limit` this text takes once it is escaped."""
        return len(text)

    @abstractmethod
    def receive(self, headers: Mapping[str, str], body: bytes) -> Delivery | web.Response | None:
        """Verify a request, or raise `Forged`. None ignores it, as for a bot's message; a response is sent as it is."""

    @abstractmethod
    async def read(self, delivery: Delivery) -> Said | None:
        """Translate a stored delivery. None ignores it. Set `Said.refusal` to turn it down in words."""

    async def unreadable(self, delivery: Delivery) -> Said | None:
        """Who is told, and where, when `read` has given up. None tells nobody."""
        return None

    async def acknowledge(self, delivery: Delivery, said: Said) -> None:  # noqa: B027
        """Show at once that a known person's request was seen. It may be called twice, and a failure is ignored."""

    async def close_question(self, delivery: Delivery, said: Said) -> None:  # noqa: B027
        """Take away the buttons of the question that this `answer` has answered. A failure is ignored."""

    @abstractmethod
    async def opening(self, delivery: Delivery, said: Said) -> Opening:
        """Called for the request that starts a thread's session. A `Refusal` is said in the thread."""

    async def follow_up(self, delivery: Delivery, said: Said) -> str:
        """The prompt of a later request. A `Refusal` is said in the thread."""
        return said.text

    @abstractmethod
    async def post(self, post: Post) -> str | None:
        """Send it, and return the platform's name for the message. A post may be left out by doing nothing."""

    @abstractmethod
    async def find(self, post: Post) -> str | None:
        """The platform's name for the message marked with `post.id`, if an earlier attempt made one."""
