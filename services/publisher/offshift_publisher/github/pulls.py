"""A branch's pull request. Every write follows a look, so that a repeat adopts what an earlier attempt made."""

from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

from offshift_chassis.git import GitFailure
from offshift_chassis.github.api import Api, Delayed, GitHubRefusal, Token
from offshift_chassis.github.pulls import PullRequest
from offshift_chassis.github.settings import GitHubSettings
from offshift_contracts.values import Cause
from offshift_publisher.github.wording import Wording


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
        wanted = {"head": branch, "base": base, "draft": self.settings.github_drafts}
        wanted |= {"title": wording.title, "body": wording.new_body(follows)}
        try:
            return str((await self.api.call(self.token, "POST", f"/repos/{self.name}/pulls", wanted))["html_url"])
        except GitHubRefusal as refusal:
            words = refusal.words.lower() if refusal.status == HTTPStatus.UNPROCESSABLE_ENTITY else ""
            if "pull request already exists" in words:
                raise Delayed("the pull request exists, and GitHub does not list it yet") from None
            if "draft" not in words:
                raise
        # An ordinary one would summon reviewers and start CI, so that is a person's choice.
        raise GitFailure(
            Cause.PULL_REQUEST_REFUSED,
            f"{branch} is pushed, but {self.name} takes no draft pull requests. Open an ordinary one at "
            f"{self.settings.github_url}/{self.name}/compare/{quote(base)}...{quote(branch)}?expand=1 "
            "or set OFFSHIFT_GITHUB_DRAFTS=false.",
        )
