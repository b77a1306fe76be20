"""The ways in which prompts come and answers go back."""

import asyncio
from collections import defaultdict
from typing import Protocol

import aiohttp

from tests.harness import Receiver


class Caller(Protocol):
    """A context manager, entered before the stack is up."""

    services: tuple[str, ...]
    """The processes that it goes through, which are then killed and frozen too."""

    settings: dict

    async def prepare(self, api, repository):
        """Called once the stack is up, before any fault."""

    async def send(self, conversation, prompt, text):
        """Return the ids of the session and the prompt once it is accepted. Its first has no `conversation.session`."""

    def told(self):
        """For each prompt's id, the answers so far: the outcome under each message's id."""


class HttpCaller(Caller):
    """Sends through the HTTP API and hears by callback."""

    services = ("gateway",)

    def __enter__(self):
        self.settings, self._receiver = {}, Receiver().__enter__()
        self._told, self._read = defaultdict(dict), 0
        return self

    def __exit__(self, *error):
        self._receiver.__exit__(*error)

    async def prepare(self, api, repository):
        self._api, self._repository = api, repository

    async def send(self, conversation, prompt, text):
        body = {"prompt": text, "callback_url": self._receiver.url}
        if conversation.session:
            path = f"/api/v1/sessions/{conversation.session}/prompts"
        else:
            path, body = "/api/v1/sessions", body | {"target": self._repository.url, "agent": "shell"}
        # Twice, as when the first reply is lost. Were it taken twice, the log would show a prompt too many.
        await self._post(path, body, prompt.name)
        accepted = await self._post(path, body, prompt.name)
        return accepted["session"], accepted["prompt"]

    async def _post(self, path, body, key):
        while True:
            try:
                async with self._api.post(path, json=body, headers={"Idempotency-Key": key}) as response:
                    if response.status != 503:
                        assert response.status == 201, f"{key} was refused: {await response.text()}"
                        return await response.json()
            except aiohttp.ClientError:
                pass
            await asyncio.sleep(0.1)

    def told(self):
        for call in self._receiver.calls[self._read :]:
            self._read += 1
            data = call.json["data"]
            self._told[data["prompt"]][call.headers["webhook-id"]] = data["outcome"]
        return self._told
