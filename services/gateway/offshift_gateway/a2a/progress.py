"""How far one prompt has come, from its session's view or event by event. Both ways give the same."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from offshift_contracts import events, reports, transcript
from offshift_contracts.message import Message
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Failure, Outcome, Question
from offshift_contracts.views import SessionView


class Ending(NamedTuple):
    outcome: Outcome
    answer: str
    failure: Failure | None
    has_changes: bool
    branch: str | None
    pull_request: str | None


@dataclass(frozen=True)
class Progress:
    session: str
    prompt: str
    position: int = 0
    queue: tuple[str, ...] = ()
    """The session's unfinished prompts."""
    pause: int | None = None
    questions: tuple[Question, ...] = ()
    """Those of the pause that are still open."""
    ending: Ending | None = None

    @classmethod
    def of(cls, view: SessionView, prompt: str) -> Self:
        own = next((each for each in view.prompts if each.prompt == prompt), None)
        if own is None:
            raise no_such_task()
        queue = tuple(each.prompt for each in view.unfinished)
        progress = cls(view.session, prompt, view.position, queue)
        if own.outcome:
            failure = Failure(code=own.error_code, message=own.error or "") if own.error_code else None
            ending = Ending(own.outcome, own.answer, failure, view.changes.files > 0, view.branch, view.pull_request)
            return replace(progress, ending=ending)
        if view.pause and own.stage == "waiting":
            paused = replace(progress, pause=view.pause.pause, questions=view.pause.questions)
            return paused._without({answer.name for answer in view.pause.answers})
        return progress

    @property
    def task_id(self) -> str:
        return f"{self.session}-{self.prompt}"

    @property
    def has_turn(self) -> bool:
        return self.queue[:1] == (self.prompt,)

    @property
    def is_at_rest(self) -> bool:
        return bool(self.ending or self.questions)

    @property
    def standing(self) -> object:
        """What a caller is told of when it changes."""
        return self.has_turn, self.pause, self.questions, self.ending is not None

    def after(self, event: Message | None) -> Self:
        match event:
            case events.PromptQueued():
                return replace(self, queue=(*self.queue, event.prompt))
            case events.InputRequested(prompt=self.prompt):
                return replace(self, pause=event.pause, questions=event.questions)
            case events.InputAnswered(pause=self.pause):
                return self._without({answer.name for answer in event.answers})
            case events.PromptSettled(prompt=self.prompt):
                has_changes = event.changes.files > 0
                ending = Ending(
                    event.outcome, event.answer, event.failure, has_changes, event.branch, event.pull_request
                )
                return replace(self, queue=(), pause=None, questions=(), ending=ending)
            case events.PromptSettled():
                return replace(self, queue=tuple(prompt for prompt in self.queue if prompt != event.prompt))
        return self

    def _without(self, answered: set[str]) -> Self:
        questions = tuple(question for question in self.questions if question.name not in answered)
        return replace(self, questions=questions, pause=self.pause if questions else None)


def news_in(event: Message | None) -> tuple[str, str] | None:
    """The kind and text of what a working task reports."""
    match event:
        case transcript.Text(parent=None) | transcript.Output():
            return event.message_name, event.text
        case transcript.ToolCall(parent=None):
            return event.message_name, event.title
        case reports.BootStepStarted():
            return "boot_step", event.step
        case reports.ErrorReported(fatal=False):
            return "warning", event.failure.message
        case reports.ModelFailed():
            return "warning", event.message
    return None


def no_such_task() -> Refusal:
    return Refusal("task_not_found", "there is no such task", 404)
