"""GitHub's REST API. Nothing here repeats a request: whoever writes must look before trying again."""

import asyncio
import json
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from offshift_chassis.bots.calling import client
from offshift_chassis.github.settings import GitHubSettings
from offshift_contracts.problems import Unavailable

Json = dict[str, Any]

# What GitHub asks for when a rate limit names no time.
LIMITED_SECONDS = 60
PAGE = 100
LONGEST_BODY = 65_536
HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28", "User-Agent": "offshift"}


class Token(NamedTuple):
    value: str
    account: str
    """Whose rate limit it uses."""

    def __repr__(self) -> str:
        return f"Token({self.account})"


class Delayed(Unavailable):
    """GitHub is away, or has asked for `seconds` of quiet. A write may have been made all the same."""

    def __init__(self, detail: str, seconds: float = 0) -> None:
        super().__init__(detail)
        self.seconds = seconds


class GitHubRefusal(Exception):
    def __init__(self, status: int, words: str) -> None:
        super().__init__(f"GitHub answered {status}: {words}")
        self.status, self.words = status, words


class Api:
    def __init__(self, session: aiohttp.ClientSession, root: str, write_seconds: float) -> None:
        self._client, self._root, self._write_seconds = session, root, write_seconds
        self._quiet_until: dict[str, float] = {}
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def call(self, token: Token, method: str, path: str, body: Json | None = None) -> Any:
        # Minting a token makes no content, and a clone waits for it.
        if method != "GET" and path.startswith("/repos/"):
            await self._wait_to_write(token.account)
        return (await self._send(token, method, URL(self._root + path), body))[0]

    async def each(self, token: Token, path: str, **query: str) -> AsyncIterator[Json]:
        """The items of a list, over all its pages."""
        url: URL | None = URL(self._root + path).with_query(query | {"per_page": str(PAGE)})
        while url:
            items, url = await self._send(token, "GET", url, None)
            for item in items:
                yield item

    async def _wait_to_write(self, account: str) -> None:
        turn = self._turns[account]
        await turn.acquire()
        asyncio.get_running_loop().call_later(self._write_seconds, turn.release)

    async def _send(self, token: Token, method: str, url: URL, body: Json | None) -> tuple[Any, URL | None]:
        if (seconds := self._quiet_until.get(token.account, 0) - time.monotonic()) > 0:
            raise Delayed("GitHub's rate limit is reached", seconds)
        try:
            headers = HEADERS | {"Authorization": f"Bearer {token.value}"}
            async with self._client.request(method, url, json=body, headers=headers) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            # Not the error's own words, which can hold the proxy's password.
            raise Delayed(f"{url.host} did not answer ({type(error).__name__})") from None
        try:
            data = json.loads(content or b"null")
        except ValueError:
            data = None
            if response.ok:
                raise Delayed(f"{url.host} did not answer as GitHub's API does") from None
        if response.ok:
            following = response.links["next"]["url"] if "next" in response.links else None
            return data, following if isinstance(following, URL) and following.origin() == url.origin() else None
        words = _words(data) or response.reason or ""
        if seconds := _limited_for(response.status, response.headers, words):
            self._quiet_until[token.account] = time.monotonic() + seconds
            raise Delayed("GitHub's rate limit is reached", seconds)
        if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise Delayed(f"GitHub answered {response.status}")
        raise GitHubRefusal(response.status, words)


@asynccontextmanager
async def open_api(settings: GitHubSettings) -> AsyncIterator[Api]:
    async with client(settings, settings.github_api) as session:
        yield Api(session, settings.github_api, settings.github_write_seconds)


def _words(data: Any) -> str:
    if not isinstance(data, dict):
        return ""
    details = [
        error if isinstance(error, str) else error.get("message") or f"{error.get('field')} is {error.get('code')}"
        for error in data.get("errors") or ()
    ]
    return "; ".join(details) or str(data.get("message", ""))


def _limited_for(status: int, headers: Mapping[str, str], words: str) -> float:
    # Creating content too fast is also told with 422.
    if "submitted too quickly" in words:
        return LIMITED_SECONDS
    if status not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return 0
    if headers.get("Retry-After", "").isdecimal():
        return max(int(headers["Retry-After"]), 1)
    if headers.get("X-RateLimit-Remaining") == "0" and headers.get("X-RateLimit-Reset", "").isdecimal():
        return max(int(headers["X-RateLimit-Reset"]) - time.time(), 1)
    return LIMITED_SECONDS if status == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in words.lower() else 0
