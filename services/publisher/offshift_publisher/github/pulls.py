"""A branch's pull request. Every write follows a look, so that a repeat adopts what an earlier attempt made."""

from http import HTTPStatus
from typing import NamedTuple

from offshift_chassis.github.api import Api, Delayed, GitHubRefusal, Json, Token
from offshift_chassis.github.pulls import PullRequest
from offshift_chassis.github.settings import GitHubSettings
from offshift_publisher.github.wording import Wording

NO_DRAFTS = "Read this as a draft: the repository does not take draft pull requests."


class Pulls(NamedTuple):
    settings: GitHubSettings
    api: Api
    token: Token
    name: str

    async def get(self, number: int) -> PullRequest:
        return PullRequest.model_validate(await self.api.call(self.token, "GET", f"/repos/{self.name}/pulls/{number}"))

    async def latest_of(self, branch: str) -> PullRequest | None:
        """The open one, or else the newest."""
        head = f"{self.name.partition('/')[0]}:{branch}"
        listed = self.api.each(self.token, f"/repos/{self.name}/pulls", state="all", head=head)
        pulls = [PullRequest.model_validate(item) async for item in listed]
        # GitHub ignores a filter that it cannot resolve.
        own = (pull for pull in pulls if pull.head.ref == branch and not pull.is_from_fork)
        return max(own, key=lambda pull: (pull.is_open, pull.number), default=None)

    async def reword(self, pull: PullRequest, wording: Wording) -> None:
        if (body := wording.within(pull.body or "")) != (pull.body or ""):
            await self.api.call(self.token, "PATCH", f"/repos/{self.name}/pulls/{pull.number}", {"body": body})

    async def open(self, branch: str, base: str, wording: Wording, follows: PullRequest | None) -> str:
        """The new pull request's address."""
        wanted = {"head": branch, "base": base, "title": wording.title, "body": wording.new_body(follows)}
        if not self.settings.github_drafts:
            return await self._create(wanted)
        try:
            return await self._create(wanted | {"draft": True})
        except GitHubRefusal as refusal:
            if not _says(refusal, "draft pull request"):
                raise
        return await self._create(wanted | {"body": f"{NO_DRAFTS}\n\n{wanted['body']}"})

    async def _create(self, wanted: Json) -> str:
        try:
            return str((await self.api.call(self.token, "POST", f"/repos/{self.name}/pulls", wanted))["html_url"])
        except GitHubRefusal as refusal:
            if _says(refusal, "pull request already exists"):
                raise Delayed("the pull request exists, and GitHub does not list it yet") from None
            raise


def _says(refusal: GitHubRefusal, words: str) -> bool:
    return refusal.status == HTTPStatus.UNPROCESSABLE_ENTITY and words in refusal.words.lower()
