"""What a caller's message does: start a session, queue a follow-up, or answer. Its id makes a repeat harmless."""

from a2a.types import Message, SendMessageRequest
from google.protobuf.json_format import MessageToDict
from pydantic import BaseModel

from offshift_chassis.bus import Bus
from offshift_contracts.commands import Line, SendPrompt, StartSession
from offshift_contracts.ids import derived_id, keyed_id
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ListProjects
from offshift_gateway.a2a.progress import Progress
from offshift_gateway.a2a.tasks import Tasks, parts_of
from offshift_gateway.answers import submit_answers
from offshift_gateway.schemas import GivenAnswer, GivenAnswers


class Options(BaseModel, hide_input_in_errors=True):
    """What a first message's metadata may hold."""

    target: Line | None = None
    agent: Line | None = None
    ref: Line | None = None
    model: Line | None = None
    secrets: bool = True
    publish: bool = True


class NamedAnswers(BaseModel, hide_input_in_errors=True):
    """A data part that answers by name. Null declines."""

    answers: dict[str, str | bool | None]


class Messages:
    def __init__(self, bus: Bus, tasks: Tasks, person: str) -> None:
        self._bus, self._tasks, self._person = bus, tasks, person

    async def take(self, request: SendMessageRequest) -> Progress:
        message = request.message
        if not (message.message_id and message.parts):
            raise Refusal("invalid_request", "a message needs a messageId and at least one part")
        key = derived_id(self._person, "a2a", message.message_id)
        if message.task_id:
            return await self._answer(message, key)
        text = _text_of(message)
        prompt_key = derived_id(key)
        prompt = keyed_id(prompt_key, text)
        if message.context_id:
            return await self._follow_up(message.context_id, prompt, prompt_key, text)
        options = Options.model_validate(MessageToDict(request.metadata) | MessageToDict(message.metadata))
        options.target = options.target or await self._only_project()
        start = StartSession(person=self._person, session=key, prompt=prompt, text=text, **dict(options))
        return Progress.of(await self._bus.ask(start), prompt)

    async def _only_project(self) -> str:
        names = [each.project for each in (await self._bus.ask(ListProjects(person=self._person))).projects]
        if len(names) != 1:
            known = f": {', '.join(names[:50])}" if names else ""
            raise Refusal("invalid_request", f"set the message's metadata.target to a repository or a project{known}")
        return names[0]

    async def _follow_up(self, session: str, prompt: str, key: str, text: str) -> Progress:
        view = await self._tasks.view(session)
        waiting = next((each.prompt for each in view.prompts if each.stage == "waiting"), None)
        # It may be meant as the answer, and a secret one must not become a prompt.
        if waiting and all(each.prompt != prompt for each in view.prompts):
            detail = f"task {session}-{waiting} waits for an answer: send it with that taskId, or cancel that task"
            raise Refusal("invalid_request", detail)
        sent = SendPrompt(person=self._person, session=session, prompt=prompt, key=key, text=text)
        return Progress.of(await self._bus.ask(sent), prompt)

    async def _answer(self, message: Message, key: str) -> Progress:
        session, prompt = parts_of(message.task_id)
        view = await self._tasks.view(session)
        progress = Progress.of(view, prompt)
        if message.context_id not in ("", session):
            raise Refusal("invalid_request", "the task is not in that context")
        # With no pause this still goes to the sessions service, which alone can tell a repeat.
        answers = _answers_in(message, progress) if progress.questions else [GivenAnswer(name="", declined=True)]
        given = GivenAnswers(pause=progress.pause or 0, answers=answers)
        try:
            view = await submit_answers(self._bus, self._person, key, view, given, request=derived_id(key, prompt))
        except Refusal as refusal:
            if refusal.code != "pause_closed":
                raise
            detail = "this task waits for no answer; for a follow-up, send its contextId and no taskId"
            raise Refusal("unsupported", detail) from None
        return Progress.of(view, prompt)


def _text_of(message: Message) -> str:
    if not all(part.HasField("text") for part in message.parts):
        raise Refusal("unsupported_part", "a message takes text parts, or as an answer one data part")
    return "\n\n".join(part.text for part in message.parts)


def _answers_in(message: Message, progress: Progress) -> list[GivenAnswer]:
    if len(message.parts) > 1 or not message.parts[0].HasField("data"):
        return [GivenAnswer(name=progress.questions[0].name, value=_text_of(message))]
    return [
        GivenAnswer(name=name, value=str(value).lower() if isinstance(value, bool) else value, declined=value is None)
        for name, value in NamedAnswers.model_validate(MessageToDict(message.parts[0].data)).answers.items()
    ]
