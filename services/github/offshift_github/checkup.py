"""What `offshift doctor` asks GitHub about the App."""

import json
from http import HTTPStatus
from importlib.resources import files

from offshift_chassis.bots.settings import Misconfigured
from offshift_chassis.github.api import Delayed, GitHubRefusal, Json, open_api
from offshift_chassis.github.app import App
from offshift_github.settings import GitHubBotSettings

LEVELS = (None, "read", "write", "admin")


async def check() -> str:
    settings = GitHubBotSettings()
    try:
        async with open_api(settings) as api:
            token = App(settings, api).own_token()
            app = await api.call(token, "GET", "/app")
            installations = [installation async for installation in api.each(token, "/app/installations")]
            latest = await anext(api.each(token, "/app/hook/deliveries"), None)
    except GitHubRefusal as refusal:
        hint = "check OFFSHIFT_GITHUB_APP_ID, OFFSHIFT_GITHUB_PRIVATE_KEY, this machine's clock, and the App's webhook"
        raise Misconfigured(f"{refusal}; {hint}") from None
    except Delayed as delay:
        raise Misconfigured(delay.detail) from None
    if lacking := _lacking(app):
        raise Misconfigured(f"the App lacks {lacking}; add that in its settings on GitHub")
    if not installations:
        raise Misconfigured(f"the App is installed nowhere; install it at {app['html_url']}")
    for installation in installations:
        if installation["suspended_at"]:
            raise Misconfigured(f"an installation is suspended: {installation['html_url']}")
        if lacking := _lacking(installation):
            raise Misconfigured(f"an installation has not accepted {lacking}; do that at {installation['html_url']}")
    if latest and latest["status_code"] == HTTPStatus.UNAUTHORIZED:
        raise Misconfigured("the last delivery was refused: OFFSHIFT_GITHUB_WEBHOOK_SECRET is not the App's secret")
    found = f"@{app['slug']}, installations: {len(installations)}"
    if latest and latest["status_code"] != HTTPStatus.OK:
        return f"{found}; deliveries do not arrive, and are fetched every {settings.github_catch_up_seconds:g} s"
    return found


def _lacking(granted: Json) -> str:
    manifest = json.loads(files("offshift_github").joinpath("manifest.json").read_text())
    permissions = [
        f"the permission {name}: {level}"
        for name, level in manifest["default_permissions"].items()
        if LEVELS.index(granted["permissions"].get(name)) < LEVELS.index(level)
    ]
    events = [f"the event {event}" for event in manifest["default_events"] if event not in granted["events"]]
    return ", ".join(permissions + events)
