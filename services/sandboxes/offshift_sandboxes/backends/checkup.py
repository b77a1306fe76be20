"""What `offshift doctor` says of Docker."""

import asyncio
from contextlib import aclosing

from offshift_sandboxes.backends.engine import Engine
from offshift_sandboxes.backends.interface import EngineFault
from offshift_sandboxes.backends.settings import BackendSettings


def describe_docker() -> str:
    try:
        return asyncio.run(_describe(BackendSettings()))
    except EngineFault as error:
        return f"optional, and not available: {error}"
    except ValueError:
        return "not tried, since a setting is invalid"


async def _describe(settings: BackendSettings) -> str:
    async with aclosing(Engine(settings.docker_host)) as engine:
        return f"engine {await engine.version()} at {settings.docker_host}; default image {settings.docker_image}"
