"""Reading one person's tasks. A task is a prompt as the sessions service shows it, so nothing waits for an agent."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from a2a.compat.v0_3.conversions import to_compat_task
from a2a.types import Artifact, ListTasksRequest, ListTasksResponse, Part, StreamResponse, Task
from google.protobuf.json_format import MessageToDict

from offshift_chassis.bus import Bus
from offshift_contracts.commands import GetSession, ListSessions
from offshift_contracts.problems import Refusal
from offshift_contracts.views import SessionView
from offshift_contracts.work import GetDiff
from offshift_gateway.a2a.progress import Progress, no_such_task
from offshift_gateway.a2a.statuses import status_of

ARTIFACTS = ("answer", "diff", "pull-request")
DIFF_SECONDS = 10
DIFF_CHARACTERS = 1_000_000
PAGE_TASKS, MOST_PAGE_TASKS = 50, 100
SESSIONS_AT_ONCE = 20
# A filter that matches little ends its page here.
MOST_PAGE_SCANNED = 2000
TASK_ID = r"([a-z0-9]{1,64})-([a-z0-9]{1,64})"


def parts_of(task_id: str) -> tuple[str, str]:
    """Its session and its prompt."""
    if not (match := re.fullmatch(TASK_ID, task_id)):
        raise no_such_task()
    return match[1], match[2]


def outline(progress: Progress) -> Task:
    return Task(id=progress.task_id, context_id=progress.session, status=status_of(progress))


def push_body(task: Task, *, is_v03: bool) -> bytes:
    if is_v03:
        return to_compat_task(task).model_dump_json(by_alias=True, exclude_none=True).encode()
    return json.dumps(MessageToDict(StreamResponse(task=task))).encode()


class Tasks:
    def __init__(self, bus: Bus, person: str, server_url: str) -> None:
        self._bus, self._person, self._server_url = bus, person, server_url

    async def view(self, session: str) -> SessionView:
        return await self._bus.ask(GetSession(person=self._person, session=session))

    async def find(self, session: str, prompt: str) -> Progress:
        return Progress.of(await self.view(session), prompt)

    async def whole(self, progress: Progress, *, with_patch: bool = True) -> Task:
        task = outline(progress)
        task.artifacts.extend(await self.artifacts(progress, with_patch=with_patch))
        return task

    async def artifacts(self, progress: Progress, *, with_patch: bool = True) -> list[Artifact]:
        if not (ending := progress.ending):
            return []
        parts = (
            Part(text=ending.answer) if ending.answer else None,
            await self._diff(progress.session, with_patch) if ending.has_changes else None,
            Part(text=ending.pull_request) if ending.pull_request else None,
        )
        return [
            Artifact(
                artifact_id=name,
                name=name,
                parts=[part],
                metadata={"branch": ending.branch} if ending.branch and name != "answer" else None,
            )
            for name, part in zip(ARTIFACTS, parts, strict=True)
            if part is not None
        ]

    async def _diff(self, session: str, with_patch: bool) -> Part:
        """The patch itself if it is small and at hand, else its address."""
        if with_patch:
            with suppress(Refusal):
                patch = (await self._bus.ask(GetDiff(session=session), timeout=DIFF_SECONDS)).patch
                if len(patch) <= DIFF_CHARACTERS:
                    return Part(text=patch, media_type="text/x-diff")
        return Part(url=f"{self._server_url}/api/v1/sessions/{session}/diff", media_type="text/x-diff")

    async def page(self, request: ListTasksRequest) -> ListTasksResponse:
        """A page's token holds how many tasks came before, and the last one that was looked at."""
        size = request.page_size if request.HasField("page_size") else PAGE_TASKS
        if not 1 <= size <= MOST_PAGE_TASKS:
            raise Refusal("invalid_request", f"pageSize is from 1 to {MOST_PAGE_TASKS}")
        if request.HasField("status_timestamp_after"):
            raise Refusal("unsupported", "tasks cannot be filtered by statusTimestampAfter")
        token = re.fullmatch(rf"([0-9]{{1,9}})-({TASK_ID})", request.page_token)
        if request.page_token and not token:
            raise Refusal("invalid_request", "pageToken is not one that this server gave")
        before, last = (int(token[1]), token[2]) if token else (0, "")
        page, scanned = ListTasksResponse(page_size=size, total_size=before), 0
        async with aclosing(self._newest(request.context_id, last)) as newest:
            async for progress in newest:
                matches = request.status in (0, status_of(progress).state)
                page.total_size += matches
                if (matches and len(page.tasks) == size) or (scanned := scanned + 1) > MOST_PAGE_SCANNED:
                    page.next_page_token = f"{before + len(page.tasks)}-{last}"
                    break
                if matches:
                    wanted = request.include_artifacts
                    page.tasks.append(await self.whole(progress, with_patch=False) if wanted else outline(progress))
                last = progress.task_id
        return page

    async def _newest(self, context: str, after: str) -> AsyncGenerator[Progress]:
        session, prompt = parts_of(after) if after else (context or None, None)
        for view in await self._views([session] if session else []):
            prompts = [each.prompt for each in reversed(view.prompts)]
            for older in prompts[prompts.index(prompt) + 1 :] if prompt in prompts else prompts:
                yield Progress.of(view, older)
        while not context:
            listed = await self._bus.ask(ListSessions(person=self._person, after=session, limit=SESSIONS_AT_ONCE))
            if not listed.sessions:
                return
            for view in await self._views([each.session for each in listed.sessions if not each.errand]):
                for each in reversed(view.prompts):
                    yield Progress.of(view, each.prompt)
            session = listed.sessions[-1].session

    async def _views(self, sessions: list[str]) -> list[SessionView]:
        """Those that exist for this person."""

        async def view_if_any(session: str) -> SessionView | None:
            try:
                return await self.view(session)
            except Refusal as refusal:
                if refusal.status not in (404, 410):
                    raise
                return None

        return [view for view in await asyncio.gather(*map(view_if_any, sessions)) if view]
