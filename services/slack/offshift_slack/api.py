"""Slack's Web API, where most errors come with HTTP 200."""

import json
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Any

import aiohttp

from offshift_chassis.jobs import TryAgain
from offshift_contracts.message import Data

PASSING_ERRORS = {"ratelimited", "fatal_error", "internal_error", "request_timeout", "service_unavailable"}
# A reply waits for these for as long as it takes, since an operator can mend them.
SET_UP_ERRORS = {
    *("not_authed", "invalid_auth", "token_revoked", "token_expired", "account_inactive"),
    *("missing_scope", "not_in_channel"),
}
PAGE_MESSAGES = 200


class SlackError(TryAgain):
    """Slack said no. Unless a caller knows better, it is tried again."""

    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code


class Api:
    def __init__(self, client: aiohttp.ClientSession, url: str, token: str) -> None:
        self._client, self._url, self._token = client, url.rstrip("/"), token
        self.scopes: set[str] = set()

    async def call(self, method: str, **arguments: Any) -> Data:
        # As a form, which every method takes. Those that read do not take JSON.
        form = {name: value if isinstance(value, str) else json.dumps(value) for name, value in arguments.items()}
        headers = {"Authorization": f"Bearer {self._token}"}
        try:
            async with self._client.post(f"{self._url}/{method}", data=form, headers=headers) as response:
                if response.status != HTTPStatus.OK:
                    wait = response.headers.get("Retry-After", "")
                    reason = f"Slack answered {method} with {response.status}"
                    raise TryAgain(reason, after=int(wait) if wait.isdecimal() else 0)
                result: Data = await response.json()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TryAgain(f"Slack did not answer {method}: {type(error).__name__}") from None
        if not result["ok"]:
            code = result["error"]
            raise TryAgain(f"Slack failed in {method}: {code}") if code in PASSING_ERRORS else SlackError(method, code)
        self.scopes = {scope.strip() for scope in response.headers.get("X-OAuth-Scopes", "").split(",")}
        return result

    async def thread(self, channel: str, thread: str, **more: Any) -> AsyncIterator[Data]:
        """Its messages, oldest first. A short page is not the last one; a page without a cursor is."""
        while True:
            page = await self.call("conversations.replies", channel=channel, ts=thread, limit=PAGE_MESSAGES, **more)
            for message in page["messages"]:
                yield message
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return
            more["cursor"] = cursor
