"""Calling Linear as the application: its token, its rate limit, and what its errors mean."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any, NamedTuple

import aiohttp

from offshift_chassis.bots.calling import client
from offshift_chassis.bots.platform import Declined
from offshift_chassis.jobs import GiveUp, TryAgain
from offshift_contracts.message import Data
from offshift_linear.settings import LinearSettings

# Asking for any other set makes Linear revoke every token that the application has.
SCOPES = "read,write,app:assignable,app:mentionable"
# The allowance refills steadily, so room for one request comes long before the reset that Linear names.
LONGEST_WAIT_SECONDS = 60
# The part of the hourly allowance that is kept for questions and answers.
RESERVE = 0.2
SPARING_SECONDS = 30
_NEVER_WORKS = {"INVALID_INPUT", "INPUT_ERROR", "BAD_USER_INPUT"}


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: Data

    @property
    def errors(self) -> list[Data]:
        return self.body.get("errors") or []

    @property
    def codes(self) -> set[str | None]:
        return {(error.get("extensions") or {}).get("code") for error in self.errors}


class Api:
    """Each replica gets a token of its own by the client-credentials grant, and keeps it only in memory."""

    def __init__(self, http: aiohttp.ClientSession, settings: LinearSettings) -> None:
        self._http, self._settings = http, settings
        self._token, self._renew_at, self._renewing = "", 0.0, asyncio.Lock()
        self._limited_until = self._sparing_until = 0.0

    @property
    def is_sparing(self) -> bool:
        """Whether so few requests are left that progress should go unreported."""
        return time.time() < self._sparing_until

    async def call(self, query: str, **variables: Any) -> Data:
        """The `data` of the answer. Raises `GiveUp` if Linear finds the input wrong, and otherwise `TryAgain`."""
        if (wait := self._limited_until - time.time()) > 0:
            raise TryAgain("Linear's rate limit is reached", after=wait)
        request = {"query": query, "variables": variables}
        response = await self._query(token := await self._valid_token(), request)
        if response.status == HTTPStatus.UNAUTHORIZED or "AUTHENTICATION_ERROR" in response.codes:
            response = await self._query(await self._valid_token(refused=token), request)
        self._note_allowance(response)
        return _data_of(response)

    async def _query(self, token: str, request: Data) -> Response:
        return await self._post("graphql", json=request, headers={"Authorization": f"Bearer {token}"})

    async def _valid_token(self, refused: str | None = None) -> str:
        async with self._renewing:
            if self._token == refused or time.time() >= self._renew_at:
                granted = await self._grant()
                self._token, self._renew_at = granted["access_token"], time.time() + granted["expires_in"] * 0.9
            return self._token

    async def _grant(self) -> Data:
        form = {
            "grant_type": "client_credentials",
            "scope": SCOPES,
            "client_id": self._settings.linear_client_id,
            "client_secret": self._settings.linear_client_secret,
        }
        status, _, body = await self._post("oauth/token", data=form)
        if "access_token" in body:
            return body
        reason = body.get("error_description") or body.get("error") or f"HTTP {status}"
        if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED):
            reason += (
                "; check OFFSHIFT_LINEAR_CLIENT_ID and OFFSHIFT_LINEAR_CLIENT_SECRET,"
                " and that client credentials are switched on for the application"
            )
        raise TryAgain(f"Linear gave no token: {reason}")

    async def _post(self, path: str, **content: Any) -> Response:
        url = f"{self._settings.linear_api_url.rstrip('/')}/{path}"
        try:
            async with self._http.post(url, allow_redirects=False, **content) as response:
                body = await response.json() if response.content_type == "application/json" else None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            # The error's own text can hold the proxy's password.
            raise TryAgain(f"{url} did not answer: {type(error).__name__}") from None
        return Response(response.status, response.headers, body or {})

    def _note_allowance(self, response: Response) -> None:
        now, headers = time.time(), response.headers
        limit, left = headers.get("X-RateLimit-Requests-Limit"), headers.get("X-RateLimit-Requests-Remaining")
        if limit and left:
            self._sparing_until = now + SPARING_SECONDS if float(left) < float(limit) * RESERVE else 0
        if "RATELIMITED" in response.codes or response.status == HTTPStatus.TOO_MANY_REQUESTS:
            until_reset = float(headers.get("X-RateLimit-Requests-Reset", 0)) / 1000 - now
            wait = min(max(until_reset, 1), LONGEST_WAIT_SECONDS)
            self._limited_until = now + wait
            raise TryAgain("Linear's rate limit is reached", after=wait)


def _data_of(response: Response) -> Data:
    """Errors come with any HTTP status, and so does a mutation that did not succeed."""
    if response.errors and response.status < HTTPStatus.INTERNAL_SERVER_ERROR:
        reason = f"Linear refused the request: {response.errors[0].get('message')}"
        raise GiveUp(reason) if response.codes <= _NEVER_WORKS else Declined(reason)
    data: Data | None = response.body.get("data")
    if not data:
        raise TryAgain(f"Linear answered with HTTP {response.status}")
    if not all(result.get("success", True) for result in data.values()):
        raise Declined("Linear did not make the change")
    return data


@asynccontextmanager
async def open_api(settings: LinearSettings) -> AsyncIterator[Api]:
    async with client(settings, settings.linear_api_url) as http:
        yield Api(http, settings)
