"""Gathering the facts for `offshift why`. Like a lease's renewal, a report of a delay is in no log."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from nats.js.errors import NotFoundError

from offshift_chassis.bus import Bus
from offshift_chassis.connection import reaching_nats
from offshift_chassis.consumer import consumer_name
from offshift_chassis.parking import next_message
from offshift_chassis.tasks import every
from offshift_contracts import events, reports, subjects
from offshift_contracts.envelope import Record
from offshift_contracts.hosts import HostView
from offshift_contracts.message import Done, Event
from offshift_contracts.operating import Diagnose, Diagnosis, ReportDelay
from offshift_contracts.problems import Unavailable
from offshift_contracts.views import SessionView
from offshift_sessions import history
from offshift_sessions.core.describe import session_view
from offshift_sessions.findings import Delay, Facts, findings
from offshift_sessions.handlers.access import authorized
from offshift_sessions.sessions import Sessions

ListHosts = Callable[[], Awaitable[Sequence[HostView]]]
# Every event is on its way for a moment.
IN_TRANSIT = timedelta(seconds=3)
DELIVERERS = ("gateway", "slack", "linear", "github")

_SCHEMA = """
CREATE TABLE delays (
    session text, service text, item text, work text NOT NULL, state text NOT NULL, reason text NOT NULL,
    since timestamptz NOT NULL, at timestamptz NOT NULL, next_attempt timestamptz, PRIMARY KEY (session, service, item)
)
"""
# Reports may pass each other, so one that says `done` is kept too.
_REPORT = """
INSERT INTO delays AS old
VALUES (%(session)s, %(service)s, %(item)s, %(work)s, %(state)s, %(reason)s, %(at)s, %(at)s, %(next_attempt)s)
ON CONFLICT (session, service, item) DO UPDATE
SET state = excluded.state, reason = excluded.reason, at = excluded.at, next_attempt = excluded.next_attempt
WHERE old.at <= excluded.at
"""
# An attempt that was long due and never reported has succeeded, and that report was lost.
_CURRENT = """
SELECT DISTINCT ON (service, work, state) service, work, state, reason, since, next_attempt FROM delays
WHERE session = %s AND state <> 'done' AND coalesce(next_attempt, now()) > now() - interval '5 minutes'
ORDER BY service, work, state, since
"""


class DiagnosisHandlers:
    def __init__(self, sessions: Sessions, bus: Bus, list_hosts: ListHosts) -> None:
        self._sessions, self._bus, self._list_hosts = sessions, bus, list_hosts
        self._database = sessions.logs.database

    async def start(self) -> None:
        await self._database.migrate("delays", [_SCHEMA])
        self._bus.on(Diagnose, self._diagnose, senders={"gateway"})
        consumers = {*DELIVERERS, "sandboxes", "publisher", "projects", "browser", "evaluations"}
        self._bus.on(ReportDelay, self._keep, senders=consumers)
        self._bus.connection.tasks.spawn(every(3600, self._prune))

    async def _keep(self, report: ReportDelay, sender: str) -> Done:
        await self._sessions.read(report.session)
        await self._database.rows(_REPORT, {**dict(report), "service": sender})
        return Done()

    async def _prune(self) -> None:
        await self._database.rows(
            "DELETE FROM delays WHERE at < now() - make_interval(secs => %s)", [subjects.EVENT_RETENTION_SECONDS]
        )

    async def _diagnose(self, request: Diagnose, caller: str) -> Diagnosis:
        head, _ = await authorized(self._sessions, self._bus, request, caller, "read_project")
        view = session_view(head.state, head.position)
        begins_with = history.STATUS_BEGINS_WITH.get(view.status, events.PromptSettled)
        began, step, settled = await self._last(view, begins_with, reports.BootStepStarted, events.PromptSettled)
        if view.status == "booting" and began and step and step.position > began.position:
            began = step
        delays = [Delay(**row) for row in await self._database.rows(_CURRENT, [view.session])]
        with suppress(Unavailable):
            delays += [delay async for delay in self._unfetched(view, began, settled)]
        # The count goes up as a probe leaves, so one may only be on its way.
        silent = await self._database.rows(
            "SELECT host FROM sessions WHERE id = %s AND missed_probes > 1", [view.session]
        )
        await self._sessions.switch.refresh()
        facts = Facts(
            view=view,
            since=began.time if began else None,
            hosts=await self._list_hosts() if view.status == "queued" else (),
            silent_host=silent[0]["host"] if silent else None,
            disabled=self._sessions.switch.why_disabled,
            delays=delays,
        )
        return Diagnosis(session=view.session, status=view.status, findings=tuple(findings(facts)))

    async def _last(self, view: SessionView, *kinds: type[Event]) -> list[Record | None]:
        return await history.find(self._database, [history.Last(view.session, kind, view.position) for kind in kinds])

    async def _unfetched(self, view: SessionView, began: Record | None, settled: Record | None) -> AsyncIterator[Delay]:
        """A service that is not running reports nothing, but the stream knows what it has not taken."""
        publish, answer = events.PublishRequested, events.PromptSettled
        if view.status == "publishing" and began and await self._is_unfetched("publisher", publish, began):
            yield Delay("publisher", "publishes", "unfetched", "", began.time)
        caller = settled.data.get("caller") if settled and settled.data.get("reply_to") else None
        if settled and caller in DELIVERERS and await self._is_unfetched(caller, answer, settled):
            yield Delay(caller, "replies", "unfetched", "", settled.time)

    async def _is_unfetched(self, service: str, event: type[Event], record: Record) -> bool:
        if datetime.now(UTC) - record.time < IN_TRANSIT:
            return False
        name, jetstream, fetched = event.message_name, self._bus.connection.jetstream, 0
        async with reaching_nats(3):
            with suppress(NotFoundError):
                consumer = await jetstream.consumer_info(subjects.EVENT_STREAM, consumer_name(service, name))
                fetched = consumer.delivered.stream_seq if consumer.delivered else 0
        return bool(await next_message(self._bus, subjects.event(self._bus.sender, name, record.subject), fetched))
