"""Wires the GitHub bot."""

from offshift_chassis.bots.bot import Bot
from offshift_chassis.github.api import open_api
from offshift_chassis.github.app import App
from offshift_chassis.service import Service
from offshift_chassis.tasks import every
from offshift_github.api import Calls
from offshift_github.catching_up import CatchingUp
from offshift_github.platform import GitHub
from offshift_github.settings import GitHubBotSettings


async def start(service: Service) -> None:
    settings = GitHubBotSettings()
    database = service.open_database(settings)
    api = await service.resources.enter_async_context(open_api(settings))
    app = App(settings, api)
    bot = Bot(service, settings, database, GitHub(settings, Calls(api, app), service.bus))
    catching_up = CatchingUp(api, app, database, settings.github_label, bot.accept)
    await catching_up.start()
    await bot.start(settings.github_port)
    service.tasks.spawn(every(settings.github_catch_up_seconds, catching_up.sweep))
