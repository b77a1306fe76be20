"""Which tools the browser service offers. They are the same for every session, so a host remembers them."""

from contextlib import suppress

from offshift_chassis.bus import Bus
from offshift_contracts.problems import Refusal
from offshift_contracts.tools import ListTools, Tool

SERVICE = "browser"


class BrowserToolList:
    def __init__(self) -> None:
        self._known: tuple[Tool, ...] | None = None

    async def get(self, bus: Bus, request: ListTools) -> tuple[Tool, ...]:
        """An agent's start waits for this. So it asks only once, and only the first caller waits for the reply."""
        if self._known is None:
            await self._renew(bus, request)
        else:
            bus.connection.tasks.spawn(self._renew(bus, request))
        return self._known or ()

    async def _renew(self, bus: Bus, request: ListTools) -> None:
        with suppress(Refusal):
            self._known = (await bus.ask(request, to=SERVICE, patience=0)).tools
