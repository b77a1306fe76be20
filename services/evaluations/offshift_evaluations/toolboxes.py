"""The tools that this service lends. Each kind of errand has its own."""

from collections.abc import Sequence
from typing import Protocol

from offshift_chassis.bus import Bus
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import GetSessionSpec
from offshift_contracts.tools import CallTool, ListTools, Tool, ToolList, ToolReply, ToolsRequest

REMEMBERED_SESSIONS = 1000


class Toolbox(Protocol):
    async def list(self, session: str) -> Sequence[Tool]: ...

    async def call(self, request: CallTool) -> ToolReply: ...


class Toolboxes:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._boxes: dict[str, Toolbox] = {}
        self._errands: dict[str, str] = {}
        bus.on(ListTools, self._list, senders={"sandboxes"})
        bus.on(CallTool, self._call, senders={"sandboxes"})

    def add(self, errand: str, toolbox: Toolbox) -> None:
        self._boxes[errand] = toolbox

    async def _list(self, request: ListTools, sender: str) -> ToolList:
        return ToolList(tools=tuple(await (await self._box_for(request)).list(request.session)))

    async def _call(self, request: CallTool, sender: str) -> ToolReply:
        return await (await self._box_for(request)).call(request)

    async def _box_for(self, request: ToolsRequest[ToolList] | ToolsRequest[ToolReply]) -> Toolbox:
        if (name := self._errands.get(request.session)) is None:
            errand = (await self._bus.ask(GetSessionSpec(session=request.session))).spec.errand
            if len(self._errands) > REMEMBERED_SESSIONS:
                self._errands.clear()
            name = self._errands[request.session] = errand.name if errand else ""
        if name not in self._boxes:
            raise Refusal("no_tools", "this session is lent no tools")
        return self._boxes[name]
