"""Giving each request to publish its one result."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import structlog

from offshift_chassis.bus import Bus
from offshift_chassis.database import Database
from offshift_chassis.git import GitError, GitFailure
from offshift_chassis.github.api import Delayed, GitHubRefusal
from offshift_chassis.github.settings import GitHubSettings
from offshift_chassis.jobs import Job, Jobs, TryAgain
from offshift_contracts import limits
from offshift_contracts.access import Authorize, GetGitCredential
from offshift_contracts.envelope import Record
from offshift_contracts.events import NoteAttached, PublishRequested, SessionSpec
from offshift_contracts.message import Model
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.projects import GetProject
from offshift_contracts.values import Cause, Failure
from offshift_contracts.work import FinishPublish, GetSavedWork, SavedWork
from offshift_publisher.github.publishing import Attempt, GitHubPublisher
from offshift_publisher.opening import Opener
from offshift_publisher.push import PLAIN

log = structlog.get_logger()

RETRY_SECONDS = (0.2, 1, 1, 2, 5, 10, 30, 60)
NOTE_RETRY_SECONDS = (*RETRY_SECONDS, *[300] * 40)
# Longer than any rate limit, which lasts an hour at most.
GITHUB_PATIENCE = timedelta(hours=3)
OWN_CAUSES = (Cause.SECRET_IN_CHANGE, Cause.WORKFLOW_CHANGE, Cause.FORBIDDEN)


class Task(Model):
    session: str
    request: PublishRequested
    asked_at: datetime


class Publishing:
    def __init__(
        self, bus: Bus, database: Database, settings: GitHubSettings, opener: Opener, github: GitHubPublisher
    ) -> None:
        self._bus, self._settings, self._opener, self._github = bus, settings, opener, github
        self.jobs = Jobs(database, "publishes", self._claimed, RETRY_SECONDS, for_ever=True)
        self.notes = Jobs(database, "notes", self._show_note, NOTE_RETRY_SECONDS, in_order=True)

    async def requested(self, request: PublishRequested, record: Record) -> None:
        """A push alone is atomic, and needs no claim. On GitHub one replica at a time has the job, until it is done."""
        task = Task(session=record.subject, request=request, asked_at=record.time)
        if self._settings.github_name(request.repository):
            await self.jobs.add(
                f"{task.session}/{request.prompt}", task.model_dump_json().encode(), session=task.session
            )
        else:
            await self._answer(task)

    async def noted(self, note: NoteAttached, record: Record) -> None:
        await self.notes.add(f"{record.subject}/{note.note}", b"", lane=record.subject, session=record.subject)

    async def _show_note(self, job: Job) -> None:
        """A pull request that is opened or updated later gets the note then."""
        saved = await self._bus.ask(GetSavedWork(session=job.lane), patience=None)
        if not (name := self._settings.github_name(saved.spec.repository)):
            return
        if saved.publishing:
            raise TryAgain("the publish that is under way may not know the note")
        with _again_when_available():
            await self._github.reword(name, job.lane, saved)

    async def _claimed(self, job: Job) -> None:
        task = Task.model_validate_json(job.payload)
        with _again_when_available():
            await self._answer(task)

    async def _answer(self, task: Task) -> None:
        saved = await self._bus.ask(GetSavedWork(session=task.session), patience=None)
        if saved.publishing != task.request:
            return
        is_last = datetime.now(UTC) - task.asked_at > GITHUB_PATIENCE
        try:
            result = await self._publish(task, saved, is_last)
        except Exception as error:
            if isinstance(error, Unavailable) and not (is_last and isinstance(error, Delayed)):
                raise
            # Whatever went wrong, the prompt gets its answer. The work is kept, and can be published again.
            result = FinishPublish(session=task.session, prompt=task.request.prompt, result=_failure(error))
        await self._bus.ask(result, patience=None)

    async def _publish(self, task: Task, saved: SavedWork, is_last: bool) -> FinishPublish:
        session, request = task.session, task.request
        assert saved.requester
        await self._require_right(saved.requester, saved.spec)
        if name := self._settings.github_name(request.repository):
            workflows = await self._consents_to_workflows(saved.requester, saved.spec)
            return await self._github.publish(name, Attempt(session, request, saved, workflows, is_last))
        credential = await self._bus.ask(GetGitCredential(session=session, repository=request.repository))
        return await self._opener.push(session, request, credential, PLAIN)

    async def _require_right(self, person: str, spec: SessionSpec) -> None:
        """Asked at each attempt: it may have been taken away while the agent worked, or while GitHub was away."""
        try:
            await self._bus.ask(Authorize(person=person, action="publish_pull_request", project_id=spec.project_id))
        except Unavailable:
            raise
        except Refusal:
            message = f"{person} does not have the right publish_pull_request here, so nothing was pushed"
            raise GitFailure(Cause.FORBIDDEN, f"{message}. Someone who has it can run `offshift publish`.") from None

    async def _consents_to_workflows(self, person: str, spec: SessionSpec) -> bool:
        if not spec.project:
            return False
        try:
            project = await self._bus.ask(GetProject(person=person, project=spec.project))
        except Unavailable:
            raise
        except Refusal:
            return False
        is_same = (project.id, project.repository) == (spec.project_id, spec.repository)
        return is_same and project.settings.workflow_changes


@contextmanager
def _again_when_available() -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        raise TryAgain(error.detail, after=error.seconds if isinstance(error, Delayed) else 0) from None


def _failure(error: Exception) -> Failure:
    log.warning("publish_refused", exc_info=not isinstance(error, GitFailure | GitError | GitHubRefusal | Delayed))
    if isinstance(error, GitFailure) and error.failure.code in OWN_CAUSES:
        return error.failure
    message = limits.keep_end(str(error) or type(error).__name__, limits.FAILURE_CHARACTERS)
    return Failure(code=Cause.PUSH_REFUSED, message=message)
