"""Notes on a session's work. Their pictures are only in the log."""

from offshift_chassis.bus import Bus
from offshift_contracts.commands import AttachNote
from offshift_contracts.envelope import Record
from offshift_contracts.events import NoteAttached
from offshift_contracts.problems import Refusal
from offshift_contracts.views import SessionView
from offshift_contracts.work import GetLastNote, WholeNote
from offshift_sessions.core import callers
from offshift_sessions.core.describe import session_view
from offshift_sessions.sessions import Sessions

_LAST = "SELECT state FROM events WHERE originator_id = %s AND topic = %s ORDER BY originator_version DESC LIMIT 1"


class NoteHandlers:
    def __init__(self, sessions: Sessions, bus: Bus) -> None:
        self._sessions, self._bus = sessions, bus

    def register(self) -> None:
        self._bus.on(AttachNote, self._attach, senders={"evaluations"})
        self._bus.on(GetLastNote, self._last, senders={"publisher"})

    async def _attach(self, request: AttachNote, sender: str) -> SessionView:
        note = NoteAttached(**dict(request))
        head = await self._sessions.decide(
            request.session, lambda decision: callers.attach(decision, note), actor=sender, cause=request.message_name
        )
        return session_view(head.state, head.position)

    async def _last(self, request: GetLastNote, sender: str) -> WholeNote:
        for row in await self._sessions.logs.database.rows(_LAST, [request.session, NoteAttached.message_type]):
            if isinstance(note := Record.model_validate_json(row["state"]).read(), NoteAttached):
                return WholeNote(**dict(note))
        raise Refusal("note_not_found", "the session has no note", 404)
