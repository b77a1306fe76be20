"""Socket Mode: the bot calls Slack and is sent its deliveries, so it needs no public address."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NoReturn

import aiohttp
import structlog

from offshift_chassis.bots.platform import Delivery
from offshift_chassis.jobs import TryAgain
from offshift_chassis.tasks import backoff
from offshift_contracts.message import Data
from offshift_contracts.problems import Unavailable
from offshift_slack.api import Api
from offshift_slack.inbound import delivery_of

log = structlog.get_logger()

PING_SECONDS = 20


class Socket:
    def __init__(self, client: aiohttp.ClientSession, app: Api, accept: Callable[[Delivery], Awaitable[None]]) -> None:
        self._client, self._app, self._accept = client, app, accept

    async def run(self) -> NoReturn:
        delays = backoff(0.1, 30)
        while True:
            least = 0.0
            try:
                if await self._listen():
                    delays = backoff(0.1, 30)
            except TryAgain as error:
                log.warning("socket_failed", reason=str(error))
                least = error.after
            except Exception as error:
                # Only its kind: the words may hold the socket's address, which is a credential.
                log.warning("socket_failed", reason=type(error).__name__)
            await asyncio.sleep(max(least, next(delays)))

    async def _listen(self) -> bool:
        """Until Slack ends this connection. Whether it was ever greeted."""
        was_greeted = False
        url = (await self._app.call("apps.connections.open"))["url"]
        async with self._client.ws_connect(url, heartbeat=PING_SECONDS) as socket:
            async for frame in socket:
                if frame.type != aiohttp.WSMsgType.TEXT or (envelope := frame.json())["type"] == "disconnect":
                    break
                was_greeted = True
                if "envelope_id" in envelope and await self._store(envelope["payload"]):
                    await socket.send_json({"envelope_id": envelope["envelope_id"]})
        return was_greeted

    async def _store(self, payload: Data) -> bool:
        """False leaves it unacknowledged, so that Slack sends it again."""
        try:
            if delivery := delivery_of(payload):
                await self._accept(delivery)
        except Unavailable:
            return False
        except (ValueError, LookupError, TypeError) as error:
            log.warning("delivery_unreadable", reason=type(error).__name__)
        return True
