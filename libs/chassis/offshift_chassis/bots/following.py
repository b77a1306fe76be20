"""Following the prompts that a bot sent: their progress, their questions, and each one's answer."""

import asyncio
from contextlib import suppress
from time import monotonic

from pydantic import ValidationError

from offshift_chassis.bots import wording
from offshift_chassis.bots.platform import Activity, Platform
from offshift_chassis.bots.records import Asked, Records
from offshift_chassis.bots.replies import Replies
from offshift_chassis.consumer import consume
from offshift_chassis.database import Database
from offshift_chassis.errands import ask_if_possible
from offshift_chassis.jobs import Job, Jobs
from offshift_chassis.service import Service
from offshift_contracts import transcript
from offshift_contracts.commands import GetSession
from offshift_contracts.envelope import Record
from offshift_contracts.events import InputAnswered, InputRequested, PromptQueued, PromptSettled
from offshift_contracts.ids import new_id
from offshift_contracts.message import Tagged
from offshift_contracts.problems import Unavailable
from offshift_contracts.views import SessionView

# The feed may lose a batch, so a quiet session is looked at this often.
QUIET_SECONDS = 10
ACTIVITY_CHARACTERS = 300
PLAN_STEPS = 50


class Latest:
    """The last thing that the feed has shown the agent doing. What it misses is only left out of the progress."""

    def __init__(self) -> None:
        self.activity: Activity | None = None
        self.plan: tuple[transcript.PlanStep, ...] = ()
        self.changed = asyncio.Event()

    def add(self, batch: list[bytes]) -> None:
        self.changed.set()
        for line in batch:
            if b"offshift.transcript.output." not in line:
                with suppress(ValidationError):
                    self._note(Tagged.model_validate_json(line).read())

    def _note(self, event: object) -> None:
        if isinstance(event, transcript.ToolCall):
            self.activity = Activity(kind="action", tool=event.tool, text=event.title[:ACTIVITY_CHARACTERS])
        elif isinstance(event, transcript.Text | transcript.Thought):
            before = self.activity.text if self.activity and self.activity.kind == "thought" else ""
            self.activity = Activity(kind="thought", text=(before + event.text)[:ACTIVITY_CHARACTERS])
        elif isinstance(event, transcript.Plan):
            self.plan = tuple(step.but(text=step.text[:ACTIVITY_CHARACTERS]) for step in event.steps[:PLAN_STEPS])


class Following:
    def __init__(
        self, service: Service, platform: Platform, database: Database, records: Records, replies: Replies
    ) -> None:
        self._service, self._bus = service, service.bus
        self._platform, self._records, self._replies = platform, records, replies
        self._watches = Jobs(database, "watches", self._watch, (1, 5, 30), for_ever=True)
        self._last_turn = 0.0
        self._latest: dict[str, Latest] = {}

    async def start(self) -> None:
        await self._watches.start(self._service.tasks)
        # One at a time, so that answers are stored in the order in which they settled, unless one is redelivered.
        await consume(self._bus, PromptSettled, self._settled, at_once=1)
        await consume(self._bus, PromptQueued, self._queued)
        await consume(self._bus, InputRequested, self._paused)
        await consume(self._bus, InputAnswered, self._answered)

    async def follow(self, asked: Asked) -> None:
        """Called once the sessions service has the prompt."""
        await self._watches.add(asked.prompt, asked.model_dump_json().encode(), asked.prompt, session=asked.session)

    async def under_way(self, thread: str, session: str) -> tuple[str, str | None]:
        """`waiting` or `working`, with the prompt that is, if this thread has an unfinished one."""
        found: tuple[str, str | None] = "", None
        for asked in await self._records.unanswered_of(session):
            if asked.thread == thread and (view := await self._view(asked)):
                if (stage := _stage(view, asked)) == "waiting":
                    return stage, asked.prompt
                if stage != "settled":
                    found = "working", asked.prompt
        return found

    async def _queued(self, event: PromptQueued, record: Record) -> None:
        """The replica that sent it may have died before it heard so."""
        if event.caller == self._service.name:
            await self._records.accept_prompt(event.prompt)
            await self.follow(Asked.model_validate_json(event.reply_to))

    async def _settled(self, event: PromptSettled, record: Record) -> None:
        if event.caller == self._service.name:
            await self._records.close_prompt(event.prompt)
            plan = self._latest.get(event.prompt, Latest()).plan
            await self._replies.answer(Asked.model_validate_json(event.reply_to), event, plan)

    async def _paused(self, event: InputRequested, record: Record) -> None:
        if asked := await self._records.unanswered(event.prompt):
            await self._put_question(asked)

    async def _answered(self, event: InputAnswered, record: Record) -> None:
        if any(answer.declined for answer in event.answers):
            await self._records.note_decline(record.subject)
        for asked in await self._records.unanswered_of(record.subject):
            await self._put_question(asked)

    async def _put_question(self, asked: Asked) -> None:
        view = await self._view(asked)
        if view and view.pause and _stage(view, asked) == "waiting":
            for earlier in view.prompts:
                if earlier.outcome and await self._records.unanswered(earlier.prompt):
                    raise Unavailable("an earlier prompt's answer comes first")
            if question := wording.open_question(view.pause):
                if question.kind == "secret":
                    await self._records.keep_secret_question(asked)
                await self._replies.ask(asked, asked.session, view.pause.pause, question)

    async def _view(self, asked: Asked) -> SessionView | None:
        """None if its sender may no longer read the session."""
        return await ask_if_possible(self._bus, GetSession(person=asked.person, session=asked.session), patience=None)

    async def _watch(self, job: Job) -> None:
        asked = Asked.model_validate_json(job.payload)
        try:
            await self._show_progress(asked, self._latest.setdefault(asked.prompt, Latest()))
        finally:
            # The answer, which carries the last plan, may be heard of a little later.
            asyncio.get_running_loop().call_later(QUIET_SECONDS, self._latest.pop, asked.prompt, None)

    async def _show_progress(self, asked: Asked, latest: Latest) -> None:
        shown = None
        async with self._bus.feed("sessions", asked.session, latest.add):
            while (view := await self._view(asked)) and (stage := _stage(view, asked)) != "settled":
                is_current = asked.prompt == next(prompt.prompt for prompt in view.prompts if not prompt.outcome)
                status, reason = (view.status, view.reason) if is_current else ("queued", "behind an earlier request")
                activity = latest.activity if stage == "running" else None
                now = (status, reason, activity, latest.plan if is_current else ())
                # To Linear, progress after a question would say that the agent no longer waits.
                if now != shown and (stage != "waiting" or self._platform.edits_progress):
                    if await self._replies.is_busy(asked.thread):
                        latest.changed.set()
                    else:
                        shown, text = now, f"{status.capitalize()}: {reason}"
                        await self._replies.show_progress(
                            asked, new_id(), text, status=status, activity=activity, plan=now[3]
                        )
                with suppress(TimeoutError):
                    await asyncio.wait_for(latest.changed.wait(), QUIET_SECONDS)
                if latest.changed.is_set():
                    await self._wait_for_turn()
                    latest.changed.clear()

    async def _wait_for_turn(self) -> None:
        """A platform's rate limit is for the whole bot, so its prompts share one pace."""
        self._last_turn = max(self._last_turn, monotonic()) + self._platform.progress_seconds
        await asyncio.sleep(self._last_turn - monotonic())


def _stage(view: SessionView, asked: Asked) -> str:
    """A prompt that was refused is not in the session, and has nothing more to come."""
    return next((prompt.stage for prompt in view.prompts if prompt.prompt == asked.prompt), "settled")
