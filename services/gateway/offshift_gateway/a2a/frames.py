"""A task's stream, made from its session's log. A frame's number comes from its event's position."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from a2a.types import Task, TaskArtifactUpdateEvent, TaskStatus, TaskStatusUpdateEvent

from offshift_chassis.chain import is_transcript
from offshift_contracts.commands import ReadLog
from offshift_contracts.envelope import Record
from offshift_contracts.message import Message
from offshift_contracts.problems import Refusal
from offshift_gateway.a2a.progress import Progress, news_in
from offshift_gateway.a2a.statuses import status_of, working
from offshift_gateway.a2a.tasks import ARTIFACTS, Tasks
from offshift_gateway.watching import Watching

# Each event has a number for each artifact, then one for the status.
STATUS_SLOT = len(ARTIFACTS)


class Frame(NamedTuple):
    number: int
    event: Task | TaskStatusUpdateEvent | TaskArtifactUpdateEvent
    is_last: bool = False


def _number(position: int, slot: int = STATUS_SLOT) -> int:
    return position * (STATUS_SLOT + 1) + slot


class Frames:
    def __init__(self, watching: Watching, tasks: Tasks, person: str) -> None:
        self._watching, self._tasks, self._person = watching, tasks, person

    async def rest_of(self, now: Progress) -> None:
        """Return when the task has ended or asks something."""
        if not now.is_at_rest:
            async with aclosing(self.steps(now, quiet_until=2**63)) as steps:
                async for progress, _, _, _ in steps:
                    if progress.is_at_rest:
                        return

    async def from_now(self, now: Progress) -> AsyncGenerator[Frame]:
        yield Frame(_number(now.position), await self._tasks.whole(now))
        if not now.is_at_rest:
            async with aclosing(self._after(now, now, _number(now.position))) as frames:
                async for frame in frames:
                    yield frame

    async def resumed(self, now: Progress, seen: int) -> AsyncGenerator[Frame]:
        """The task as it stood at frame `seen`, under that number, and then the frames after it."""
        if seen > _number(now.position):
            raise Refusal("invalid_request", "Last-Event-ID is not the id of one of this task's frames")
        then, position = Progress(now.session, now.prompt), (seen - STATUS_SLOT) // (STATUS_SLOT + 1)
        if position > 0:
            async with aclosing(self.steps(then, quiet_until=position)) as steps:
                async for progress, at, _, _ in steps:
                    then = progress
                    if at == position or then.ending:
                        break
            then = replace(then, position=position)
        yield Frame(seen, await self._tasks.whole(then))
        if not (then.ending or (then.questions and then.standing == now.standing)):
            async with aclosing(self._after(then, now, seen)) as frames:
                async for frame in frames:
                    yield frame

    async def _after(self, before: Progress, now: Progress, seen: int) -> AsyncGenerator[Frame]:
        """To the end, or to a question that was not already answered `now`."""
        ids: dict[str, Any] = {"task_id": now.task_id, "context_id": now.session}
        async with aclosing(self.steps(before)) as steps:
            async for progress, position, event, time in steps:
                status: TaskStatus | None = None
                if progress.standing != before.standing:
                    status = status_of(progress)
                elif progress.has_turn and not progress.is_at_rest and (news := news_in(event)) and news[1]:
                    status = working(progress, position, *news)
                before = progress
                for artifact in await self._tasks.artifacts(progress):
                    if (number := _number(position, ARTIFACTS.index(artifact.name))) > seen:
                        yield Frame(number, TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids))
                if status is not None:
                    status.timestamp.FromDatetime(time)
                    is_open = position > now.position or progress.standing == now.standing
                    is_last = bool(progress.ending or (progress.questions and is_open))
                    yield Frame(_number(position), TaskStatusUpdateEvent(status=status, **ids), is_last)
                    if is_last:
                        return

    async def steps(
        self, progress: Progress, quiet_until: int = 0
    ) -> AsyncGenerator[tuple[Progress, int, Message | None, datetime]]:
        """The progress after each later event. The transcript before `quiet_until` is passed over unread."""
        position = progress.position
        read = ReadLog(person=self._person, session=progress.session, after=position)
        async with aclosing(self._watching.follow(read)) as batches:
            async for lines in batches:
                for line in lines:
                    position += 1
                    if position < quiet_until and is_transcript(line):
                        continue
                    record = Record.model_validate_json(line)
                    progress = progress.after(event := record.read())
                    yield progress, position, event, record.time
