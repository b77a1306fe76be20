"""Queries that the gateway or a bot makes for a person."""

from offshift_chassis.bus import Bus
from offshift_contracts import commands, reading
from offshift_contracts.access import Authorize
from offshift_contracts.views import SessionList, SessionView
from offshift_sessions import searching
from offshift_sessions.core.describe import session_view
from offshift_sessions.handlers.access import authorized
from offshift_sessions.sessions import Sessions


class ReadingHandlers:
    def __init__(self, sessions: Sessions, bus: Bus) -> None:
        self._sessions, self._bus = sessions, bus

    def register(self) -> None:
        self._bus.on(commands.GetSession, self._get)
        self._bus.on(commands.ListSessions, self._list)
        self._bus.on(commands.ReadLog, self._read_log)
        self._bus.on(reading.FindSessions, self._find, senders={"gateway"})
        self._bus.on(reading.ReadLogBack, self._read_back, senders={"gateway"})

    async def _get(self, request: commands.GetSession, caller: str) -> SessionView:
        head, _ = await authorized(self._sessions, self._bus, request, caller, "read_project")
        return session_view(head.state, head.position)

    async def _list(self, request: commands.ListSessions, caller: str) -> SessionList:
        grant = await self._bus.ask(Authorize(person=request.person, via=caller, action="read_project", anywhere=True))
        return SessionList(sessions=await self._sessions.views.newest(request.after, request.limit, grant.project_ids))

    async def _read_log(self, request: commands.ReadLog, caller: str) -> commands.LogPage:
        head, _ = await authorized(self._sessions, self._bus, request, caller, "read_project")
        if request.after >= head.position:
            return commands.LogPage(lines="", end=head.position)
        lines, end = await self._sessions.logs.page(request.session, request.after)
        return commands.LogPage(lines=lines.decode(), end=end)

    async def _find(self, request: reading.FindSessions, caller: str) -> reading.FoundSessions:
        where = Authorize(person=request.person, via=caller, action="read_project", anywhere=True)
        reads, answers = await self._bus.ask(where), await self._bus.ask(where.but(action="answer_input_request"))
        return await searching.find(self._sessions.logs.database, request, reads.project_ids, answers.project_ids)

    async def _read_back(self, request: reading.ReadLogBack, caller: str) -> commands.LogPage:
        head, _ = await authorized(self._sessions, self._bus, request, caller, "read_project")
        return await searching.page_before(self._sessions.logs.database, request, head.position)
