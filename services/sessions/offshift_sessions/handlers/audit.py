"""Exporting sessions' logs, and looking back into one."""

from offshift_chassis.audit.exporting import Exports
from offshift_chassis.bus import Bus
from offshift_contracts.audit import ExportLogs, GetSessionAt, GetTimeline, Milestone, Timeline
from offshift_contracts.commands import GetSession
from offshift_contracts.envelope import Record
from offshift_contracts.problems import Refusal
from offshift_contracts.views import SessionView
from offshift_sessions.core.describe import session_view
from offshift_sessions.handlers.access import authorized
from offshift_sessions.handlers.erasure import ErasureHandlers
from offshift_sessions.sessions import Sessions


class AuditHandlers:
    def __init__(self, sessions: Sessions, bus: Bus) -> None:
        self._sessions, self._bus = sessions, bus
        self._exports = Exports(sessions.logs, bus, authorize=self._may_export)

    async def start(self) -> None:
        self._exports.register()
        self._bus.on(GetSessionAt, self._session_at, senders={"gateway"})
        self._bus.on(GetTimeline, self._timeline, senders={"gateway"})
        await ErasureHandlers(self._sessions, self._bus).start()

    async def _may_export(self, request: ExportLogs, caller: str) -> str | None:
        """Whoever may read a session may export it."""
        if not (session := request.selection.session):
            return await self._exports.require_admin(request, caller)
        reading = GetSession(person=request.person, session=session)
        await authorized(self._sessions, self._bus, reading, caller, "read_project")
        return session

    async def _session_at(self, request: GetSessionAt, caller: str) -> SessionView:
        head, _ = await authorized(self._sessions, self._bus, request, caller, "read_project")
        if request.position > head.position:
            raise Refusal("position_not_found", f"the session's log ends at position {head.position}", 404)
        return session_view(await self._sessions.state_at(request.session, request.position), request.position)

    async def _timeline(self, request: GetTimeline, caller: str) -> Timeline:
        head, _ = await authorized(self._sessions, self._bus, request, caller, "read_project")
        lines = await self._sessions.logs.lifecycle(request.session, request.after, request.limit)
        milestones = tuple(
            Milestone(
                position=record.position,
                time=record.time,
                name=record.type.split(".")[2],
                actor=record.actor,
                erased=record.erased is not None,
            )
            for record in map(Record.model_validate_json, lines)
            if record.position <= head.position
        )
        return Timeline(milestones=milestones, end=head.position)
