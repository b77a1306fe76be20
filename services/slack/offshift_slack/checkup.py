"""What `offshift doctor` asks of Slack."""

import json
from importlib.resources import files

from offshift_chassis.bots.calling import client
from offshift_chassis.bots.settings import Misconfigured
from offshift_chassis.jobs import TryAgain
from offshift_contracts.message import Data
from offshift_slack.api import Api
from offshift_slack.settings import SlackSettings


async def check() -> str:
    settings = SlackSettings()
    manifest = json.loads(files("offshift_slack").joinpath("manifest.json").read_bytes())
    ways = [f"the Events API on port {settings.slack_port}"] if settings.slack_signing_secret else []
    async with client(settings, settings.slack_api_url) as http:
        api = Api(http, settings.slack_api_url, settings.slack_bot_token)
        own = await _tried(api, "auth.test", "OFFSHIFT_SLACK_BOT_TOKEN")
        if missing := sorted(set(manifest["oauth_config"]["scopes"]["bot"]) - api.scopes):
            raise Misconfigured(f"the app lacks the scopes {', '.join(missing)}; add them and install it again")
        if settings.slack_app_token:
            app = Api(http, settings.slack_api_url, settings.slack_app_token)
            await _tried(app, "apps.connections.open", "OFFSHIFT_SLACK_APP_TOKEN, which needs connections:write")
            ways.append("Socket Mode")
    return f"@{own['user']} in {own['team']}, by {' and '.join(ways)}"


async def _tried(api: Api, method: str, setting: str) -> Data:
    try:
        return await api.call(method)
    except TryAgain as error:
        raise Misconfigured(f"{error}; check {setting}") from None
