"""A sandbox's way to its model. It is in the host's memory only."""

from offshift_chassis.bus import Bus
from offshift_contracts.access import GetSessionKeys, ModelAccess


class ModelKey:
    def __init__(self, bus: Bus, request: GetSessionKeys) -> None:
        self._bus, self._request = bus, request
        self.access: ModelAccess | None = None

    async def renew(self) -> None:
        """Take the key that is stored now. Raises the refusal if it has been removed."""
        if self._request.provider:
            self.access = None
            self.access = (await self._bus.ask(self._request, patience=None)).model
