"""Wiring the Linear bot."""

from offshift_chassis.bots.bot import Bot
from offshift_chassis.service import Service
from offshift_linear.api import open_api
from offshift_linear.platform import Linear
from offshift_linear.settings import LinearSettings


async def start(service: Service) -> None:
    settings = LinearSettings()
    api = await service.resources.enter_async_context(open_api(settings))
    await Bot(service, settings, service.open_database(settings), Linear(api, settings)).start(settings.linear_port)
