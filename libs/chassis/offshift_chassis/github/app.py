"""offshift as a GitHub App: tokens that are good for one repository, and for little there."""

import time
from functools import partial
from http import HTTPStatus

import structlog

from offshift_chassis.github.api import Api, GitHubRefusal, Token
from offshift_chassis.github.settings import GitHubSettings
from offshift_chassis.remote import HTTP_URL

log = structlog.get_logger()

# GitHub takes a JWT for ten minutes at most, and its clock may differ from ours.
CLOCK_SLACK_SECONDS = 60
JWT_SECONDS = 540
# A token lasts an hour, and whoever gets it may have a long fetch to make.
KEEP_SECONDS = 600


class NotInstalled(GitHubRefusal):
    def __init__(self, name: str) -> None:
        super().__init__(HTTPStatus.NOT_FOUND, f"the App is not installed on {name}")


class App:
    def __init__(self, settings: GitHubSettings, api: Api) -> None:
        # Here, since it is slow to import and most set-ups have no App.
        from joserfc import jwt
        from joserfc.jwk import RSAKey

        self._sign = partial(jwt.encode, {"alg": "RS256"}, key=RSAKey.import_key(settings.github_private_key))
        self._settings, self._api = settings, api
        self._kept: dict[tuple[str, ...], tuple[Token, float]] = {}

    @classmethod
    def of(cls, settings: GitHubSettings, api: Api) -> "App | None":
        return cls(settings, api) if settings.github_app_id else None

    def own_token(self) -> Token:
        now, issuer = int(time.time()), str(self._settings.github_app_id).strip()
        claims = {"iss": issuer, "iat": now - CLOCK_SLACK_SECONDS, "exp": now + JWT_SECONDS}
        return Token(self._sign(claims), "app")

    async def mint(self, name: str, **permissions: str) -> Token:
        own = self.own_token()
        try:
            installation = (await self._api.call(own, "GET", f"/repos/{name}/installation"))["id"]
        except GitHubRefusal as refusal:
            raise NotInstalled(name) if refusal.status == HTTPStatus.NOT_FOUND else refusal from None
        wanted = {"repositories": [name.partition("/")[2]], "permissions": permissions}
        minted = await self._api.call(own, "POST", f"/app/installations/{installation}/access_tokens", wanted)
        return Token(minted["token"], f"installation/{installation}")

    async def recent_token(self, name: str, **permissions: str) -> Token:
        """One that was minted in the last few minutes."""
        key, now = (name, str(permissions)), time.monotonic()
        self._kept = {other: kept for other, kept in self._kept.items() if kept[1] > now}
        if kept := self._kept.get(key):
            return kept[0]
        token = await self.mint(name, **permissions)
        self._kept[key] = token, now + KEEP_SECONDS
        return token

    async def clone_token(self, repository: str) -> str | None:
        """Reads this repository and nothing else. None where the App gives no access: another way may."""
        if not (HTTP_URL.match(repository) and (name := self._settings.github_name(repository))):
            return None
        try:
            return (await self.recent_token(name, contents="read")).value
        except GitHubRefusal as refusal:
            log.info("no_app_token", repository=name, reason=str(refusal))
            return None

    def forget(self, token: Token) -> None:
        self._kept = {key: kept for key, kept in self._kept.items() if kept[0] != token}
