"""HTTP to a sandbox's app."""

from collections.abc import Callable
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

from offshift_chassis.bus import Bus
from offshift_chassis.tunnel import open_tunnel
from offshift_contracts.places import Place


class AppConnector(aiohttp.BaseConnector):
    """Each connection is a tunnel to the app at `place()`, whatever host its URL names."""

    def __init__(self, bus: Bus, place: Callable[[], Place]) -> None:
        super().__init__(limit=0)
        self._bus, self._place = bus, place

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        tunnel = await open_tunnel(self._bus, self._place(), "app")
        return (await self._loop.create_unix_connection(self._factory, sock=tunnel))[1]
