"""Replies: stored first, then posted in their thread's order, however long the platform is away."""

from collections.abc import Callable
from functools import partial
from typing import Any

from offshift_chassis.bots import wording
from offshift_chassis.bots.platform import Platform, Post
from offshift_chassis.bots.records import Asked, Place, Records
from offshift_chassis.bots.sender import Sender
from offshift_chassis.bots.settings import BotSettings
from offshift_chassis.bus import Bus
from offshift_chassis.database import Database
from offshift_chassis.jobs import Job, Jobs
from offshift_chassis.tasks import Tasks
from offshift_contracts.events import PromptSettled
from offshift_contracts.ids import derived_id
from offshift_contracts.transcript import PlanStep
from offshift_contracts.values import Question

RETRY_SECONDS = (0.5, 1, 1, 2, 2, 5, 10, 20, 30, 60)


class Replies:
    def __init__(self, platform: Platform, settings: BotSettings, database: Database, records: Records) -> None:
        self._platform, self.settings, self._records = platform, settings, records
        self._sender = Sender(platform)
        self._jobs = Jobs(database, "replies", self._deliver, RETRY_SECONDS, for_ever=True, in_order=True)

    async def start(self, tasks: Tasks, bus: Bus) -> None:
        await self._jobs.start(tasks, bus)

    async def is_busy(self, thread: str) -> bool:
        return await self._jobs.is_busy(thread)

    async def refuse(self, place: Place, key: str, reason: str, status: str, prompt: str | None) -> None:
        """`status` is that of `prompt`, and is left out once that is answered."""
        text = self._fitted(place, partial(wording.fitted, reason))
        await self._add(place, "refusal", [key], text, status=status, prompt=prompt)

    async def ask(self, place: Place, key: str, pause: int, question: Question) -> None:
        text = self._fitted(place, partial(wording.question, question))
        await self._add(place, "question", [key, str(pause), question.name], text, pause=pause, question=question)

    async def show_progress(self, asked: Asked, step: str, text: str, **state: Any) -> None:
        text = self._fitted(asked, partial(wording.fitted, text))
        await self._add(asked, "progress", [asked.prompt, step], text, **state)

    async def answer(self, asked: Asked, settled: PromptSettled, plan: tuple[PlanStep, ...]) -> None:
        await self.show_progress(asked, "last", wording.ENDINGS[settled.outcome], outcome=settled.outcome)
        text = self._fitted(asked, partial(wording.answer, settled))
        status = "working" if await self._records.owes_answer(asked) else ""
        ending = settled.model_dump(include={"outcome", "pull_request"})
        await self._add(asked, "answer", [asked.prompt], text, status=status, plan=plan, **ending)

    def _fitted(self, place: Place, write: Callable[[int, str | None, str | None], str]) -> str:
        """What `write(limit, session, link)` gives, with a limit that leaves room for the platform's escapes."""
        session = place.session if isinstance(place, Asked) else None
        limit = most = self._platform.text_limit
        while (length := self._platform.length(text := write(limit, session, self._link(place)))) > most and limit:
            limit = min(limit, len(text)) * most // length
        return text

    def _link(self, place: Place) -> str | None:
        return self.settings.link_to(place.session) if isinstance(place, Asked) else None

    async def _add(self, place: Place, kind: Any, key: list[str], text: str, **more: Any) -> None:
        where = place.model_dump(exclude={"person"})
        post = Post(id=derived_id(kind, *key), kind=kind, text=text, link=self._link(place), **where, **more)
        session = place.session if isinstance(place, Asked) else ""
        await self._jobs.add(post.id, post.model_dump_json().encode(), post.thread, session=session)

    async def _deliver(self, job: Job) -> None:
        post, in_doubt = Post.model_validate_json(job.payload), job.attempt > 1
        if post.kind == "progress" and post.prompt:
            if not (post.outcome or await self._records.unanswered(post.prompt)):
                # An earlier attempt may have left a message, which the last progress must change and not repeat.
                if in_doubt and self._platform.edits_progress:
                    await self._progress_message(post, post.prompt, in_doubt)
                return
            if self._platform.edits_progress:
                post = await self._progress_message(post, post.prompt, in_doubt)
                message = await self._sender.send(post)
                if post.prompt and not post.replaces:
                    await self._records.keep_progress_message(post.prompt, message)
                return
        if post.kind == "question" and post.prompt and not await self._records.unanswered(post.prompt):
            return
        if post.kind == "refusal" and post.prompt and not await self._records.unanswered(post.prompt):
            post = post.but(status="")
        if not (in_doubt and await self._platform.find(post)):
            await self._sender.send(post)

    async def _progress_message(self, post: Post, prompt: str, in_doubt: bool) -> Post:
        """The post, aimed at the prompt's one progress message if there is one yet."""
        post = post.but(id=derived_id("progress", prompt))
        message = await self._records.progress_message(prompt)
        if in_doubt and not message and (message := await self._platform.find(post)):
            await self._records.keep_progress_message(prompt, message)
        return post.but(replaces=message)
