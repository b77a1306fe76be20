"""Requests that sandbox hosts, the publisher and other services make for themselves, and not for a person."""

import time

from pydantic import ValidationError

from offshift_chassis.bus import Bus
from offshift_contracts import hosting, places, work
from offshift_contracts.message import Done, Event, Tagged
from offshift_contracts.projects import GetSessionSpec, SpecOfSession
from offshift_contracts.reports import ErrorReported, SandboxEvent
from offshift_contracts.transcript import TranscriptEvent
from offshift_contracts.usage import CountSandboxes, SandboxCounts
from offshift_contracts.values import Cause, Failure
from offshift_sessions.core import deadlines, describe, hosts, publishing
from offshift_sessions.core.evolve import REPORTS_CAUSE, SANDBOX_ACTOR
from offshift_sessions.sessions import Sessions


class WorkerHandlers:
    def __init__(self, sessions: Sessions, bus: Bus, lease_seconds: float) -> None:
        self._sessions, self._bus, self._lease_seconds = sessions, bus, lease_seconds
        self._renewed: set[str] = set()
        self._renewed_since = time.monotonic()

    def register(self) -> None:
        self._bus.on(hosting.ClaimSandbox, self._claim, senders={"sandboxes"})
        self._bus.on(hosting.SyncSandbox, self._sync, senders={"sandboxes"})
        self._bus.on(places.FindSandbox, self._find, senders={"browser", "evaluations", "gateway"})
        self._bus.on(work.GetSavedWork, self._saved_work, senders={"publisher"})
        self._bus.on(work.FinishPublish, self._finish_publish, senders={"publisher"})
        self._bus.on(GetSessionSpec, self._get_spec, senders={"projects", "browser", "evaluations"})
        self._bus.on(CountSandboxes, self._count_sandboxes, senders={"projects"})

    async def _claim(self, request: hosting.ClaimSandbox, sender: str) -> hosting.Lease:
        head = await self._sessions.decide(
            request.session,
            lambda decision: hosts.claim(decision, request.sandbox, request.host, request.owner),
            actor=f"host:{request.host}",
            cause=request.message_name,
        )
        self._renewed.add(request.sandbox)
        return describe.lease(head.state, request.sandbox, self._lease_seconds)

    async def _sync(self, request: hosting.SyncSandbox, sender: str) -> hosting.Assignment:
        batch = [_read_report(report, request.sandbox) for report in request.reports]
        head = await self._sessions.decide(
            request.session,
            lambda decision: hosts.take_reports(decision, request.sandbox, request.fence, request.after, batch),
            actor=f"{SANDBOX_ACTOR}{request.sandbox}",
            cause=f"{REPORTS_CAUSE}{request.after + len(batch)}",
        )
        await self._renew(request)
        return describe.assignment(head.state, request.sandbox, request.turn)

    async def _renew(self, request: hosting.SyncSandbox) -> None:
        """A busy sandbox syncs hundreds of times a second. A few writes for each lease's length are enough."""
        if time.monotonic() - self._renewed_since > self._lease_seconds / 4:
            self._renewed, self._renewed_since = set(), time.monotonic()
        if request.sandbox not in self._renewed:
            self._renewed.add(request.sandbox)
            await self._sessions.views.renew(request.session, request.sandbox)

    async def _find(self, request: places.FindSandbox, sender: str) -> places.Place:
        head = await self._sessions.read(request.session)
        if request.keep:
            head = await self._sessions.decide(
                request.session, deadlines.keep, actor=sender, cause=request.message_name
            )
        return describe.place(head.state)

    async def _get_spec(self, request: GetSessionSpec, sender: str) -> SpecOfSession:
        return SpecOfSession(spec=(await self._sessions.read(request.session)).state.started.spec)

    async def _count_sandboxes(self, request: CountSandboxes, sender: str) -> SandboxCounts:
        return await self._sessions.views.slots_held()

    async def _saved_work(self, request: work.GetSavedWork, sender: str) -> work.SavedWork:
        return publishing.saved_work((await self._sessions.read(request.session)).state)

    async def _finish_publish(self, request: work.FinishPublish, sender: str) -> Done:
        await self._sessions.decide(
            request.session,
            lambda decision: publishing.finish(
                decision, request.prompt, request.result, request.branch, request.pull_request, request.head
            ),
            actor=sender,
            cause=request.message_name,
        )
        return Done()


def _read_report(tagged: Tagged, sandbox: str) -> Event:
    """A report that cannot be taken still uses up its number, so that it holds up none of those behind it."""
    try:
        report = tagged.read()
    except ValidationError:
        report = None
    if isinstance(report, TranscriptEvent) or (isinstance(report, SandboxEvent) and report.sandbox == sandbox):
        return report
    failure = Failure(code=Cause.UNREADABLE_OUTPUT, message=f"a report of type {tagged.type[:200]} was left out")
    return ErrorReported(sandbox=sandbox, failure=failure, fatal=False)
