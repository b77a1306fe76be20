"""Tools reached over the bus: those of the service whose errand a session is, or else the browser's."""

from collections.abc import Sequence
from typing import Any

from offshift_contracts.ids import new_id
from offshift_contracts.tools import CallTool, ListTools, Tool, ToolReply
from offshift_sandboxes import browser_tools
from offshift_sandboxes.context import Context

# Agents give up on a tool after a minute.
PATIENCE_SECONDS = 45


class ServiceTools:
    def __init__(self, context: Context) -> None:
        errand = context.lease.spec.errand
        lender = errand.tools if errand else None
        self._context, self._service, self.are_all = context, lender or browser_tools.SERVICE, bool(lender)
        self._session, self._project = context.directory.session, context.lease.spec.project

    async def list(self) -> Sequence[Tool]:
        host, request = self._context.host, ListTools(session=self._session, project=self._project)
        if not self.are_all:
            return await host.browser_tools.get(host.bus, request)
        return (await host.bus.ask(request, to=self._service, patience=PATIENCE_SECONDS)).tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> ToolReply:
        context, turn = self._context, self._context.record.turn
        if not turn or turn.over:
            return ToolReply(text="Tools answer only during a turn.", failed=True)
        scrub = context.reporter.scrubber.scrub_json
        request = CallTool(
            session=self._session, project=self._project, call=new_id(), tool=tool, arguments=scrub(arguments)
        )
        reply = await context.host.bus.ask(request, to=self._service, patience=PATIENCE_SECONDS)
        return reply.but(text=scrub(reply.text))
