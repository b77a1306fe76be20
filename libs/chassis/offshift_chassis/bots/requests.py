"""Turning what someone said into a request to the sessions service. Doing it twice starts nothing more."""

import asyncio
import re
from collections.abc import Awaitable
from http import HTTPStatus
from typing import Any

import structlog
from pydantic import ValidationError

from offshift_chassis.bots import wording
from offshift_chassis.bots.following import Following
from offshift_chassis.bots.platform import Declined, Delivery, Platform, Said
from offshift_chassis.bots.records import Asked, Held, Place, Records, Thread
from offshift_chassis.bots.replies import Replies
from offshift_chassis.bus import Bus, describe
from offshift_chassis.jobs import GiveUp, TryAgain
from offshift_contracts import commands, limits
from offshift_contracts.ids import derived_id
from offshift_contracts.people import Identify
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import GetProject, ListProjects
from offshift_contracts.values import Answer
from offshift_contracts.views import SessionView

log = structlog.get_logger()

ACKNOWLEDGE_SECONDS = 5
# How long the event of a prompt's acceptance may take to reach a bot that has just started.
ACCEPTANCE_SECONDS = 3
# A platform may announce something a moment before it can be read.
READ_ATTEMPTS = 3
CONTEXT_CHARACTERS = 100_000
NOTHING_RUNS = "nothing is running in this thread"
_JOINING = re.compile(r"\Acontinue `?([0-9a-f]{16})\b`?[:,]?\s*", re.IGNORECASE)


class Requests:
    def __init__(
        self,
        bus: Bus,
        platform: Platform,
        records: Records,
        replies: Replies,
        following: Following,
    ) -> None:
        self._bus, self._platform = bus, platform
        self._records, self._replies, self._following = records, replies, following

    async def handle(self, delivery: Delivery, attempt: int) -> None:
        said = None
        try:
            if said := await self._platform.read(delivery):
                await self._take(delivery, said, is_repeat=attempt > 1)
        except (Declined, GiveUp) as error:
            if attempt < READ_ATTEMPTS:
                raise TryAgain(str(error)) from None
            if not (said := said or await self._platform.unreadable(delivery)):
                raise GiveUp(str(error)) from None
            reason = f"your request could not be read, so nothing was started. {error}"
            await self._take(delivery, said.but(refusal=reason), is_repeat=True)

    async def _take(self, delivery: Delivery, said: Said, *, is_repeat: bool) -> None:
        if is_repeat and await self._finish_as_decided(delivery, said):
            return
        thread = await self._records.thread(delivery.thread) or Thread(session=said.session)
        if said.addressed and (joining := _JOINING.match(said.text)):
            thread, said = Thread(session=joining[1].lower()), said.but(text=said.text[joining.end() :])
        if not (said.addressed or thread.session or thread.held):
            return
        try:
            await self._act(delivery, said, thread)
        except ValidationError as error:
            reason = describe(error).removeprefix("text: Value error, ")
            await self._refuse(delivery, said, delivery.key, reason)
        except Refusal as refusal:
            if refusal.is_passing:
                raise TryAgain(refusal.detail) from None
            # A bystander who talks on in the thread is told once, and not after each remark.
            is_for_bot = said.addressed or (thread.held and thread.held.said.sender == said.sender)
            is_bystander = not is_for_bot and refusal.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
            key = derived_id(delivery.thread, said.sender, refusal.code) if is_bystander else delivery.key
            await self._refuse(delivery, said, key, refusal.detail)

    async def _finish_as_decided(self, delivery: Delivery, said: Said) -> bool:
        """An earlier attempt's refusal or accepted prompt stands, though the sender's rights have changed since."""
        if refusal := await self._records.refusal_of(delivery.key):
            await self._refuse(delivery, said, *refusal)
            return True
        sent = await self._records.sent_for(delivery.key)
        if sent and not sent.is_accepted:
            await asyncio.sleep(ACCEPTANCE_SECONDS)
            sent = await self._records.sent_for(delivery.key)
        if sent and sent.is_accepted:
            await self._records.keep_thread(delivery.thread, Thread(session=sent.asked.session))
            return True
        return False

    async def _refuse(self, delivery: Delivery, said: Said, key: str, reason: str) -> None:
        await self._records.keep_refusal(delivery.key, key, reason)
        thread = await self._records.thread(delivery.thread) or Thread()
        status, prompt = "waiting" if thread.held else "", None
        if thread.session:
            status, prompt = await self._following.under_way(delivery.thread, thread.session)
        if not status and said.intent == "stop":
            status = "idle"
        place = Place(thread=delivery.thread, address=said.address)
        await self._replies.refuse(place, key, f"I cannot do that: {reason}", status, prompt)

    async def _act(self, delivery: Delivery, said: Said, thread: Thread) -> None:
        if said.refusal:
            raise Refusal("refused_by_platform", said.refusal, HTTPStatus.FORBIDDEN)
        person = await self._person(said.sender)
        if thread.started_by == delivery.key:
            return
        if said.intent == "ask":
            await self._if_possible(self._platform.acknowledge(delivery, said))
        if thread.session:
            view = await self._bus.ask(commands.GetSession(person=person, session=thread.session))
            await self._continue(delivery, said, person, view)
            await self._records.keep_thread(delivery.thread, thread)
        elif held := await self._first_request(delivery, said, person, thread.held):
            await self._open(delivery, held)
        else:
            return
        if said.intent == "answer":
            await self._if_possible(self._platform.close_question(delivery, said))

    async def _person(self, account: str) -> str:
        return (await self._bus.ask(Identify(account=account))).id

    async def _if_possible(self, acknowledgement: Awaitable[None]) -> None:
        try:
            await asyncio.wait_for(acknowledgement, ACKNOWLEDGE_SECONDS)
        except Exception as error:
            log.warning("not_acknowledged", service=self._bus.name, reason=type(error).__name__)

    async def _first_request(self, delivery: Delivery, said: Said, person: str, held: Held | None) -> Held | None:
        if held and held.person != person and said.intent != "ask":
            raise Refusal("not_yours", "only the person who asked can name the project or stop", HTTPStatus.FORBIDDEN)
        if said.intent == "stop" or (said.intent == "answer" and not held):
            await self._records.keep_thread(delivery.thread, Thread())
            raise Refusal("nothing_to_stop", NOTHING_RUNS)
        if held and held.person == person and held.key != delivery.key:
            return held.but(opening=held.opening.but(target=said.text.strip()))
        if said.addressed and said.intent == "ask":
            opening = await self._platform.opening(delivery, said)
            if held and held.person != person:
                place = Place(thread=delivery.thread, address=held.said.address)
                reason = "The earlier request named no project, and a newer one has taken its place."
                await self._replies.refuse(place, derived_id(held.key, "replaced"), reason, "", None)
            return Held(key=delivery.key, person=person, said=said, opening=opening)
        return None

    async def _open(self, delivery: Delivery, held: Held) -> None:
        opening, session = held.opening, derived_id(self._bus.name, held.key)
        asked = self._asked(delivery.thread, held.key, held.said, session, held.person)
        if not (held.said.text.strip() or opening.context):
            raise Refusal("empty_prompt", "the prompt is empty")
        if opening.target is None:
            listed = await self._bus.ask(ListProjects(person=held.person))
            projects = [entry.project for entry in listed.projects if entry.role != "viewer"]
            if len(projects) != 1:
                await self._records.keep_thread(delivery.thread, Thread(held=held))
                place = Place(thread=asked.thread, address=asked.address)
                await self._replies.ask(place, held.key, 0, wording.project_question(projects))
                return
            opening = opening.but(target=projects[0])
        if await self._runs_scripts(held.person, opening.target or ""):
            try:
                text = _script(held.said)
            except Refusal:
                # Otherwise the script that is asked for would be taken for a project's name.
                await self._records.keep_thread(delivery.thread, Thread())
                raise
        else:
            text = "\n\n".join(filter(None, (held.said.text, limits.keep_end(opening.context, CONTEXT_CHARACTERS))))
        where = opening.model_dump(exclude={"context"})
        await self._enqueue(delivery, asked, commands.StartSession(text=text, **where, **_naming(asked)))
        await self._records.keep_thread(delivery.thread, Thread(session=session, started_by=delivery.key))

    async def _runs_scripts(self, person: str, target: str) -> bool:
        names = [target]
        if not re.fullmatch(r"[\w.-]+", target):
            listed = await self._bus.ask(ListProjects(person=person, repository=target))
            names = [entry.project for entry in listed.projects]
        projects = [await self._bus.ask(GetProject(person=person, project=name)) for name in names]
        return any(project.settings.agent == "shell" for project in projects)

    async def _continue(self, delivery: Delivery, said: Said, person: str, view: SessionView) -> None:
        pause, question = said.pause, said.question
        if said.intent == "ask":
            if view.pause and (waiting := wording.open_question(view.pause)):
                pause, question = view.pause.pause, waiting.name
                if waiting.kind == "text":
                    await self._hold_back_late_secret(delivery, said, person, view)
            pause, question = await self._records.first_reading(delivery.key, pause, question)
        if said.intent == "stop":
            await self._stop(view, person, said.prompt)
        elif question:
            await self._answer(delivery, view, person, pause, Answer(name=question, value=said.text))
        elif said.addressed or view.agent != "shell":
            await self._hold_back_late_secret(delivery, said, person, view)
            asked = self._asked(delivery.thread, delivery.key, said, view.session, person)
            if view.agent == "shell":
                text = _script(said)
            else:
                text = _JOINING.sub("", await self._platform.follow_up(delivery, said))
            await self._enqueue(delivery, asked, commands.SendPrompt(text=text, **_naming(asked)))

    async def _hold_back_late_secret(self, delivery: Delivery, said: Said, person: str, view: SessionView) -> None:
        """Each person's first message after a secret question, but for a sentence once all has gone well."""
        if not (said.typed and (question := await self._records.secret_question(delivery.thread))):
            return
        is_completed = any(each.prompt == question.prompt and each.outcome == "completed" for each in view.prompts)
        if is_completed and not question.was_declined and len(said.text.split()) > 1:
            return
        if await self._records.warn_once(delivery.thread, person, delivery.key):
            raise Refusal("secret_in_chat", wording.LATE_SECRET)

    def _asked(self, thread: str, key: str, said: Said, session: str, person: str) -> Asked:
        prompt = derived_id(self._bus.name, "prompt", key)
        return Asked(thread=thread, address=said.address, session=session, prompt=prompt, person=person)

    async def _enqueue(self, delivery: Delivery, asked: Asked, request: commands.Enqueue) -> None:
        # First, since the prompt's question may come before this replica hears that it was taken.
        await self._records.open_prompt(asked, delivery.key)
        await self._bus.ask(request)
        await self._following.follow(asked)

    async def _stop(self, view: SessionView, person: str, only: str | None) -> None:
        unfinished = [prompt.prompt for prompt in view.prompts if not prompt.outcome and only in (None, prompt.prompt)]
        if not unfinished:
            raise Refusal("nothing_to_stop", "that request has ended already" if only else NOTHING_RUNS)
        # Last first, so that no queued prompt starts when the one before it stops.
        for prompt in reversed(unfinished):
            await self._bus.ask(commands.StopPrompt(person=person, session=view.session, prompt=prompt))

    async def _answer(self, delivery: Delivery, view: SessionView, person: str, pause: int, answer: Answer) -> None:
        questions = view.pause.questions if view.pause and view.pause.pause == pause else ()
        if any(question.name == answer.name and question.kind == "secret" for question in questions):
            hint = wording.secret_hint(view.session, self._replies.settings.link_to(view.session))
            raise Refusal("secret_in_chat", f"your message was not passed on; delete it if it holds the secret. {hint}")
        request = derived_id(self._bus.name, delivery.key)
        await self._bus.ask(
            commands.AnswerQuestions(
                person=person, session=view.session, request=request, pause=pause, answers=(answer,)
            )
        )


def _script(said: Said) -> str:
    if not (said.typed and said.text.strip()):
        raise Refusal("not_a_script", "the shell agent runs a request as a script, so write the script in a message")
    return said.text


def _naming(asked: Asked) -> dict[str, Any]:
    return asked.model_dump(include={"person", "session", "prompt"}) | {"reply_to": asked.model_dump_json()}
