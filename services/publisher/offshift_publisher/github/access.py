"""Which token the publisher uses on GitHub: one of the App's where it is installed, or else the stored one."""

from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

from offshift_chassis.bus import Bus
from offshift_chassis.github.api import Api, GitHubRefusal, Token
from offshift_chassis.github.app import App, NotInstalled
from offshift_chassis.github.settings import GitHubSettings
from offshift_chassis.remote import HTTP_URL
from offshift_contracts.access import GetGitCredential, GitCredential
from offshift_contracts.ids import derived_id

PUBLISHING = {"contents": "write", "pull_requests": "write"}


class Access(NamedTuple):
    git: GitCredential
    api: Token | None


class Tokens:
    def __init__(self, settings: GitHubSettings, api: Api, bus: Bus) -> None:
        self._settings, self._bus, self._app = settings, bus, App.of(settings, api)

    async def to_publish(self, session: str, repository: str, name: str, *, workflows: bool) -> Access:
        token = await self._mint(name, workflows)
        if token and HTTP_URL.match(repository):
            return Access(GitCredential(token=token.value), token)
        if not token and (stored := (await self._stored(session, self._settings.github_clone_url(name))).token):
            token = Token(stored.rpartition(":")[2], derived_id(stored))
        return Access(await self._stored(session, repository), token)

    async def _mint(self, name: str, workflows: bool) -> Token | None:
        if not self._app:
            return None
        with suppress(NotInstalled):
            try:
                return await self._app.mint(name, **PUBLISHING, **({"workflows": "write"} if workflows else {}))
            except GitHubRefusal as refusal:
                if not (workflows and refusal.status == HTTPStatus.UNPROCESSABLE_ENTITY):
                    raise
            # The App was not granted `workflows`, which most changes do not need.
            return await self._app.mint(name, **PUBLISHING)
        return None

    async def _stored(self, session: str, repository: str) -> GitCredential:
        return await self._bus.ask(GetGitCredential(session=session, repository=repository))
