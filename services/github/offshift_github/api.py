"""Calling GitHub as the App, in the terms of the jobs that repeat a call."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

from offshift_chassis.bots.platform import Declined
from offshift_chassis.github.api import Api, Delayed, GitHubRefusal, Json, Token
from offshift_chassis.github.app import App
from offshift_chassis.jobs import GiveUp, TryAgain

FOR_GOOD = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE, HTTPStatus.UNPROCESSABLE_ENTITY)


class Calls:
    """Paths are under `/repos/{repository}`."""

    def __init__(self, api: Api, app: App) -> None:
        self._api, self._app = api, app
        self._name: str | None = None

    async def app_name(self) -> str:
        if not self._name:
            async with self._as_app(None) as token:
                self._name = str((await self._api.call(token, "GET", "/app"))["slug"])
        return self._name

    async def is_own(self, item: Json) -> bool:
        return bool(item["user"] and item["user"]["login"] == f"{await self.app_name()}[bot]")

    async def call(self, repository: str, method: str, path: str, body: Json | None = None) -> Any:
        async with self._as_app(repository) as token:
            return await self._api.call(token, method, f"/repos/{repository}{path}", body)

    async def all(self, repository: str, path: str, **query: str) -> list[Json]:
        async with self._as_app(repository) as token:
            return [item async for item in self._api.each(token, f"/repos/{repository}{path}", **query)]

    @asynccontextmanager
    async def _as_app(self, repository: str | None) -> AsyncIterator[Token]:
        token = None
        try:
            if repository:
                token = await self._app.recent_token(repository, issues="write", pull_requests="write")
            yield token or self._app.own_token()
        except Delayed as delay:
            raise TryAgain(delay.detail, after=delay.seconds) from None
        except GitHubRefusal as refusal:
            is_shut = any(word in refusal.words for word in ("is locked", "was archived"))
            # Without a token the fault is in the App's set-up, which an operator can mend.
            if token and (refusal.status in FOR_GOOD or is_shut):
                raise GiveUp(str(refusal)) from None
            if token:
                self._app.forget(token)
            is_declined = token and refusal.status != HTTPStatus.UNAUTHORIZED
            raise (Declined if is_declined else TryAgain)(str(refusal)) from None
