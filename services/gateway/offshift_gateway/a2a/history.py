"""A task's history: its prompt, its questions and their answers. It is read from the log, so only when asked for."""

from contextlib import aclosing
from operator import attrgetter

from a2a.types import Message, Part, Role

from offshift_contracts import events
from offshift_contracts.values import Answer
from offshift_gateway.a2a.frames import Frames
from offshift_gateway.a2a.progress import Progress
from offshift_gateway.a2a.statuses import said, status_of


async def history_of(frames: Frames, now: Progress) -> list[Message]:
    history: list[Message] = []
    before = Progress(now.session, now.prompt)
    async with aclosing(frames.steps(before, quiet_until=now.position)) as steps:
        async for progress, position, event, _ in steps:
            match event:
                case events.PromptQueued(prompt=now.prompt):
                    history.append(said(now, str(position), Part(text=event.text), role=Role.ROLE_USER))
                case events.InputAnswered(pause=before.pause):
                    parts = (Part(text=_readable(answer)) for answer in sorted(event.answers, key=attrgetter("name")))
                    history.append(said(now, str(position), *parts, role=Role.ROLE_USER))
            if progress.questions and progress.questions != before.questions:
                history.append(status_of(progress).message)
            before = progress
            if progress.ending or position >= now.position:
                break
    return history


def _readable(answer: Answer) -> str:
    words = "(declined)" if answer.declined else "(a secret)" if answer.value is None else answer.value
    return f"{answer.name}: {words}"
