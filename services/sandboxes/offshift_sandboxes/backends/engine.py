"""The Docker engine. Importing this module is slow, so it waits for a host's first container."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import aiohttp
from aiodocker import Docker, DockerError

from offshift_sandboxes.backends.interface import EngineFault

ANSWER_SECONDS = 10
START_SECONDS = 120
PULL_SECONDS = 1800
NO_CONNECTION = 900


class Engine:
    def __init__(self, address: str) -> None:
        self._address = address
        # Each container holds a connection for as long as it is waited for.
        self._connector = aiohttp.UnixConnector(address.removeprefix("unix://"), limit=0, force_close=True)
        self._docker = Docker("unix://localhost", self._connector)

    async def aclose(self) -> None:
        await self._docker.close()
        await self._connector.close()

    async def version(self) -> str:
        async with self._asking(ANSWER_SECONDS):
            return str((await self._docker.version())["Version"])

    async def image(self, name: str) -> Mapping[str, Any]:
        """Pulled if it is missing."""
        async with self._asking(PULL_SECONDS, f"the image {name} is not on this machine, and could not be pulled"):
            async with _unless_missing(), asyncio.timeout(START_SECONDS):
                return await self._docker.images.inspect(name)
            async for _ in self._docker.images.pull(name, stream=True):
                pass
            return await self._docker.images.inspect(name)

    async def start(self, name: str, description: dict[str, Any]) -> None:
        async with self._asking(START_SECONDS, "the container did not start"):
            await (await self._docker.containers.create(description, name=name)).start()

    async def states(self, label: str, key: str) -> dict[str, str]:
        """The state of each container that has `label`, by the value of its label `key`."""
        async with self._asking(ANSWER_SECONDS):
            listed = await self._docker.containers.list(all=True, filters=json.dumps({"label": [label]}))
            return {container["Labels"][key]: container["State"] for container in listed}

    async def wait(self, name: str) -> tuple[bool, str]:
        """Once the container has ended: whether it was out of memory, and what it printed."""
        container = self._docker.containers.container(name)
        async with self._asking(None), _unless_missing():
            await container.wait()
            state = (await container.show())["State"]
            if state["Running"]:
                raise EngineFault("the engine stopped waiting for a container that still runs")
            return state["OOMKilled"], "".join(await container.log(stderr=True, tail=30)).strip()
        return False, ""

    async def remove(self, name: str) -> None:
        async with self._asking(ANSWER_SECONDS), _unless_missing():
            await self._docker.containers.container(name).delete(force=True, v=True)

    @asynccontextmanager
    async def _asking(self, seconds: float | None, refused: str = "the Docker engine refused") -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except (DockerError, aiohttp.ClientError, TimeoutError) as error:
            if isinstance(error, DockerError) and error.status != NO_CONNECTION:
                raise EngineFault(f"{refused}: {error.message}") from None
            cause = error.__context__ if isinstance(error, DockerError) else error
            detail = getattr(cause, "strerror", None) or str(cause) or "it took too long"
            raise EngineFault(f"no Docker engine answers at {self._address} (OFFSHIFT_DOCKER_HOST): {detail}") from None


@asynccontextmanager
async def _unless_missing() -> AsyncIterator[None]:
    try:
        yield
    except DockerError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
