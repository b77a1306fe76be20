"""An admin erases a session's content. Its agent has read it, so the saved work goes too, and the session closes."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from offshift_chassis import chain
from offshift_chassis.audit.erasure import replace_in_stream
from offshift_chassis.bus import Bus
from offshift_chassis.consumer import consume
from offshift_chassis.tasks import when_available
from offshift_contracts.access import Authorize
from offshift_contracts.audit import ERASED, ContentErased, Erased, EraseOldSessions, EraseSession, Erasures
from offshift_contracts.envelope import Record
from offshift_contracts.events import SandboxReleased
from offshift_contracts.message import Event
from offshift_contracts.problems import Refusal
from offshift_sessions import erasing
from offshift_sessions.core.state import Session
from offshift_sessions.handlers.access import authorized
from offshift_sessions.sessions import Sessions

BUSY = "session_busy"
LOOKED_AT_ONCE = 200
ERASED_AT_ONCE = 10
STREAM_PATIENCE_SECONDS = 10

_LAST_ACTIVITY = """
SELECT id, (SELECT substring(state FOR 1000) FROM events WHERE originator_id = id AND topic <> %s
            ORDER BY originator_version DESC LIMIT 1) AS last
FROM sessions WHERE id > %s AND started_at < %s ORDER BY id LIMIT %s
"""
_TRANSCRIPT_LEFT = """
SELECT count(*) FROM unnest(%s::bigint[], %s::bigint[]) run (first, last), events
WHERE originator_id = %s AND originator_version BETWEEN first AND last AND topic LIKE 'offshift.transcript.%%'
AND substring(state FROM position(',"hash":"'::bytea IN state) + 75 FOR 9) <> '"salt":""'::bytea
"""


class _Changed(Exception):
    """The session went on while its erasure was planned."""


class ErasureHandlers:
    def __init__(self, sessions: Sessions, bus: Bus) -> None:
        self._sessions, self._bus, self._logs = sessions, bus, sessions.logs

    async def start(self) -> None:
        self._bus.on(EraseSession, self._erase_one, senders={"gateway"})
        self._bus.on(EraseOldSessions, self._erase_old, senders={"gateway"})
        # For a replica that died after its commit, and for what the outbox was sending just then.
        await consume(self._bus, ContentErased, lambda event, record: self._clear_stream(record.subject), at_once=1)

    async def _erase_one(self, request: EraseSession, caller: str) -> Erasures:
        await authorized(self._sessions, self._bus, request, caller, "operate")
        erased = await self._erase(request.session, request.positions, request)
        await self._clear_stream(request.session)
        return Erasures(sessions=(erased,))

    async def _erase_old(self, request: EraseOldSessions, caller: str) -> Erasures:
        await self._bus.ask(Authorize(person=request.person, via=caller, action="operate"))
        before = datetime.now(UTC) - timedelta(days=request.days)
        rows = await self._logs.database.rows(
            _LAST_ACTIVITY, [ContentErased.message_type, request.after or "", before, LOOKED_AT_ONCE]
        )
        done: list[Erased] = []
        for row in rows:
            if (time := chain.time_of(row["last"])) and time < before:
                try:
                    erased = await self._erase(row["id"], None, request)
                except Refusal as refusal:
                    if refusal.code != BUSY:
                        raise
                    continue
                if erased.events:
                    await self._clear_stream(erased.session)
                    done.append(erased)
                if len(done) == ERASED_AT_ONCE:
                    return Erasures(sessions=tuple(done), next=erased.session)
        return Erasures(sessions=tuple(done), next=rows[-1]["id"] if len(rows) == LOOKED_AT_ONCE else None)

    async def _erase(
        self, session: str, positions: Collection[int] | None, request: EraseSession | EraseOldSessions
    ) -> Erased:
        head = await self._sessions.read(session)
        if head.state.queue:
            raise Refusal(BUSY, "the session has an unfinished prompt; stop it first, with `offshift stop`", 409)
        if positions and max(positions) > head.position:
            raise Refusal("position_not_found", f"the session's log ends at position {head.position}", 404)
        lifecycle = [Record.model_validate_json(line) for line in await self._logs.lifecycle(session)]
        erasures = erasing.plan(lifecycle, head.position, positions, request.reason)
        runs = [erasure.first for erasure in erasures], [erasure.last for erasure in erasures]
        [left] = await self._logs.database.rows(_TRANSCRIPT_LEFT, [*runs, session])
        count = left["count"] + sum(len(erasure.remains) for erasure in erasures)

        def events(state: Session) -> Sequence[Event]:
            if state != head.state:
                raise _Changed
            release = [SandboxReleased(sandbox=state.sandbox.id, reason="it was erased")] if state.sandbox else []
            return [*release, *erasures]

        if count:
            try:
                await self._sessions.erase(session, events, actor=request.person, cause=request.message_name)
            except _Changed:
                return await self._erase(session, positions, request)
        return Erased(session=session, events=count, branch=None if head.state.branch == ERASED else head.state.branch)

    async def _clear_stream(self, session: str) -> None:
        erased = [line for line in await self._logs.lifecycle(session) if chain.is_erased(line)]
        await when_available(lambda: replace_in_stream(self._bus, session, erased), STREAM_PATIENCE_SECONDS)
