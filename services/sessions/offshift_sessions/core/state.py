"""What a session's log adds up to."""

from datetime import datetime
from typing import Literal, Self

from offshift_contracts.events import PromptQueued, PublishRequested, Seed, SessionStarted
from offshift_contracts.message import Model
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Answer, Checkpoint, Failure, Note, Question
from offshift_contracts.views import PauseView, PromptView, Usage

TITLE_CHARACTERS = 72


class Prompt(Model):
    """An unfinished prompt. One whose pause is answered is `queued` again, at the front."""

    asked: PromptQueued
    stage: Literal["queued", "running", "waiting", "publishing"] = "queued"
    stopping: bool = False
    pause: PauseView | None = None
    secrets: tuple[tuple[str, str], ...] = ()
    usage: Usage = Usage()
    retrying: str | None = None
    answer: str = ""
    publishing: PublishRequested | None = None

    @property
    def id(self) -> str:
        return self.asked.prompt

    @property
    def needs_sandbox(self) -> bool:
        """One that publishes or waits for a person does not: its work is in the log."""
        return self.stage in ("queued", "running")

    @property
    def questions(self) -> tuple[Question, ...]:
        return self.pause.questions if self.pause else ()

    @property
    def answers(self) -> tuple[Answer, ...]:
        return self.pause.answers if self.pause else ()


class Settled(Model):
    kind: str
    view: PromptView


class Lease(Model):
    host: str
    owner: str
    fence: int
    reported: int = 0


class Sandbox(Model):
    id: str
    step: str = "starting"
    ready: bool = False
    port: int | None = None


class Session(Model):
    start: SessionStarted | None = None
    started_at: datetime | None = None
    order: tuple[str, ...] = ()
    """Every prompt's id, as queued."""
    queue: tuple[Prompt, ...] = ()
    settled: dict[str, Settled] = {}
    failure: Failure | None = None
    is_erased: bool = False

    sandbox: Sandbox | None = None
    sandboxes_requested: int = 0
    leases: dict[str, Lease] = {}
    """Of earlier sandboxes too, whose late reports must still be told from repeats."""
    active_at: datetime | None = None

    turn: int = 0
    stopped_turn: int | None = None
    """The last turn of the last prompt that was stopped. Its host ends what it left running."""
    pauses: int = 0
    answer_requests: tuple[str, ...] = ()
    usage: Usage = Usage()

    ref: str | None = None
    base: str | None = None
    hosts: tuple[str, ...] = ()
    checkpoint: Checkpoint | None = None
    is_seeded: bool = False
    """The checkpoint is still that of the errand's seed."""
    branch: str | None = None
    published_head: str | None = None
    pull_request: str | None = None
    is_publish_owed: bool = False
    """The last publish was refused, perhaps after its push."""
    files_chosen: bool = False
    notes: tuple[Note, ...] = ()
    """Without their pictures."""
    noted_snapshot: str | None = None

    @property
    def started(self) -> SessionStarted:
        if self.start is None:
            raise no_such_session()
        return self.start

    @property
    def current(self) -> Prompt | None:
        return self.queue[0] if self.queue else None

    @property
    def running(self) -> Prompt | None:
        return self.current if self.current and self.current.stage == "running" else None

    @property
    def sender(self) -> str:
        """Who the sandbox works for, or last did."""
        if self.current and self.current.asked.kind == "prompt":
            return self.current.asked.sender
        senders = (settled.view.sender for settled in reversed(self.settled.values()) if settled.kind == "prompt")
        return next(senders, self.started.owner)

    @property
    def snapshot(self) -> str | None:
        return self.checkpoint.snapshot if self.checkpoint else None

    @property
    def lease(self) -> Lease | None:
        return self.leases.get(self.sandbox.id) if self.sandbox else None

    @property
    def may_have_agents_steps(self) -> bool:
        """Whether the next boot may run steps that an agent wrote and no person has accepted."""
        errand = self.started.spec.errand
        return self.checkpoint is not None and not (self.is_seeded and errand and errand.accepted)

    def as_seed(self) -> Seed | None:
        """Its own saved work, without its agent's conversation."""
        if not self.checkpoint or self.is_seeded:
            return None
        work = self.checkpoint.but(conversation=None, conversation_id=None)
        return Seed(base=self.base, ref=self.ref, hosts=self.hosts, checkpoint=work)

    def existing(self) -> Self:
        """Itself, or the refusal for a session that was never started."""
        _ = self.started
        return self

    def uses(self, sandbox: str) -> bool:
        return self.sandbox is not None and self.sandbox.id == sandbox


def no_such_session() -> Refusal:
    return Refusal("session_not_found", "there is no such session", 404)


def title_of(text: str) -> str:
    first_line = text.lstrip("\ufeff \t\r\n").removeprefix(": ")[: TITLE_CHARACTERS + 1].partition("\n")[0]
    title = " ".join("".join(letter if letter.isprintable() else " " for letter in first_line).split())
    is_whole = len(first_line.removesuffix("\r")) <= TITLE_CHARACTERS
    return title if is_whole else f"{title[: TITLE_CHARACTERS - 1]}…"
