"""Requests about the server as a whole: the execution switch, and rebuilding the views."""

from offshift_chassis.bus import Bus
from offshift_contracts import commands
from offshift_contracts.access import Authorize
from offshift_contracts.message import Done
from offshift_contracts.views import ExecutionView
from offshift_sessions.sessions import Sessions


class OperatingHandlers:
    def __init__(self, sessions: Sessions, bus: Bus) -> None:
        self._sessions, self._bus = sessions, bus

    def register(self) -> None:
        self._bus.on(commands.SwitchExecution, self._switch_execution)
        self._bus.on(commands.GetExecution, self._get_execution)
        self._bus.on(commands.RebuildViews, self._rebuild_views)

    async def _switch_execution(self, request: commands.SwitchExecution, caller: str) -> ExecutionView:
        await self._bus.ask(Authorize(person=request.person, via=caller, action="operate"))
        wanted = ExecutionView(disabled=request.disabled, reason=request.reason)
        return await self._sessions.switch.flip(request.person, wanted)

    async def _get_execution(self, request: commands.GetExecution, caller: str) -> ExecutionView:
        await self._bus.ask(Authorize(person=request.person, via=caller, action="read_project", anywhere=True))
        return await self._sessions.switch.refresh()

    async def _rebuild_views(self, request: commands.RebuildViews, caller: str) -> Done:
        await self._bus.ask(Authorize(person=request.person, via=caller, action="operate"))
        await self._sessions.rebuild_views()
        return Done()
