"""The tools of the service whose errand a session is, reached over the bus."""

from collections.abc import Sequence
from typing import Any

from offshift_contracts.ids import new_id
from offshift_contracts.tools import CallTool, ListTools, Tool, ToolReply
from offshift_sandboxes.context import Context

# Agents give up on a tool after a minute.
PATIENCE_SECONDS = 45


class ServiceTools:
    def __init__(self, context: Context, service: str) -> None:
        self._context, self._service = context, service
        self._session, self._project = context.directory.session, context.lease.spec.project

    @classmethod
    def of(cls, context: Context) -> "ServiceTools | None":
        errand = context.lease.spec.errand
        return cls(context, errand.tools) if errand and errand.tools else None

    async def list(self) -> Sequence[Tool]:
        request = ListTools(session=self._session, project=self._project)
        return (await self._context.host.bus.ask(request, to=self._service, patience=PATIENCE_SECONDS)).tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> ToolReply:
        context, turn = self._context, self._context.record.turn
        if not turn or turn.over:
            return ToolReply(text="Tools answer only during a turn.", failed=True)
        request = CallTool(
            session=self._session, project=self._project, call=new_id(), tool=tool, arguments=self._scrubbed(arguments)
        )
        reply = await context.host.bus.ask(request, to=self._service, patience=PATIENCE_SECONDS)
        return reply.but(text=self._scrubbed(reply.text))

    def _scrubbed(self, value: Any) -> Any:
        match value:
            case str():
                return self._context.reporter.scrubber.scrub(value)
            case list():
                return [self._scrubbed(item) for item in value]
            case dict():
                return {self._scrubbed(name): self._scrubbed(item) for name, item in value.items()}
        return value
