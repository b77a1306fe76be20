"""Wiring a bot."""

from offshift_chassis.bots.endpoint import serving
from offshift_chassis.bots.following import Following
from offshift_chassis.bots.platform import Delivery, Platform
from offshift_chassis.bots.records import Records
from offshift_chassis.bots.replies import RETRY_SECONDS, Replies
from offshift_chassis.bots.requests import Requests
from offshift_chassis.bots.settings import BotSettings
from offshift_chassis.database import Database
from offshift_chassis.jobs import PRUNE_SECONDS, Job, Jobs
from offshift_chassis.service import Service
from offshift_chassis.tasks import every


class Bot:
    def __init__(self, service: Service, settings: BotSettings, database: Database, platform: Platform) -> None:
        self._service, self._settings, self._platform = service, settings, platform
        self._records = Records(database)
        self._replies = Replies(platform, settings, database, self._records)
        self._following = Following(service, platform, database, self._records, self._replies)
        self._requests = Requests(service.bus, platform, self._records, self._replies, self._following)
        self._inbox = Jobs(database, "deliveries", self._handle, RETRY_SECONDS, for_ever=True, in_order=True)

    async def start(self, port: int | None) -> None:
        """Without a port, deliveries come only through `accept`."""
        await self._records.start()
        await self._replies.start(self._service.tasks, self._service.bus)
        await self._following.start()
        await self._inbox.start(self._service.tasks)
        self._service.tasks.spawn(every(PRUNE_SECONDS, self._records.prune))
        if port is not None:
            endpoint = serving(self._platform, self.accept, self._settings.bot_host, port)
            await self._service.resources.enter_async_context(endpoint)

    async def accept(self, delivery: Delivery) -> None:
        """Returns once it is stored, or raises `Unavailable`. One whose key was seen before is dropped."""
        await self._inbox.add(delivery.key, delivery.model_dump_json().encode(), delivery.thread)

    async def _handle(self, job: Job) -> None:
        await self._requests.handle(Delivery.model_validate_json(job.payload), job.attempt)
