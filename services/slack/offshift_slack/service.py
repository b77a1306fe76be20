"""Wiring the Slack bot."""

from offshift_chassis.bots.bot import Bot
from offshift_chassis.bots.calling import client
from offshift_chassis.service import Service
from offshift_slack.api import Api
from offshift_slack.echoes import Echoes
from offshift_slack.platform import Slack
from offshift_slack.settings import SlackSettings
from offshift_slack.socket_mode import Socket


async def start(service: Service) -> None:
    settings = SlackSettings()
    http = await service.resources.enter_async_context(client(settings, settings.slack_api_url))
    database = service.open_database(settings)
    await (echoes := Echoes(database)).start()
    platform = Slack(settings, Api(http, settings.slack_api_url, settings.slack_bot_token), echoes)
    bot = Bot(service, settings, database, platform)
    # With no secret there is nothing to verify a request by, so nothing listens.
    await bot.start(settings.slack_port if settings.slack_signing_secret else None)
    if settings.slack_app_token:
        service.tasks.spawn(Socket(http, Api(http, settings.slack_api_url, settings.slack_app_token), bot.accept).run())
