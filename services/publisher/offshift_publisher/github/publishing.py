"""One attempt to publish on GitHub. Any step may be repeated, and starts from what GitHub has now."""

from typing import NamedTuple

from offshift_chassis.git import GitFailure
from offshift_chassis.github.api import Api, Delayed, GitHubRefusal
from offshift_chassis.github.pulls import PullRequest
from offshift_chassis.github.settings import GitHubSettings
from offshift_contracts.access import GitCredential
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Cause, Failure
from offshift_contracts.work import FinishPublish, SavedWork
from offshift_publisher.github.access import Tokens
from offshift_publisher.github.pictures import Pictures
from offshift_publisher.github.pulls import Pulls
from offshift_publisher.github.rules import GitHubRules
from offshift_publisher.github.wording import Wording
from offshift_publisher.opening import Opener
from offshift_publisher.push import MAY_PASS


class Attempt(NamedTuple):
    session: str
    request: PublishRequested
    saved: SavedWork
    may_change_workflows: bool
    is_last: bool


class GitHubPublisher:
    def __init__(self, settings: GitHubSettings, api: Api, tokens: Tokens, opener: Opener, pictures: Pictures) -> None:
        self._settings, self._api, self._tokens = settings, api, tokens
        self._opener, self._pictures = opener, pictures

    async def reword(self, name: str, session: str, saved: SavedWork) -> None:
        if not (saved.pull_request and saved.branch):
            return
        access = await self._tokens.to_publish(session, saved.spec.repository, name, workflows=False)
        pulls = Pulls(self._settings, self._api, access.api, name) if access.api else None
        if pulls and (pull := await pulls.latest_of(saved.branch)) and pull.is_open:
            await pulls.reword(pull, await self._wording(name, session, saved, access.git))

    async def _wording(self, name: str, session: str, saved: SavedWork, credential: GitCredential) -> Wording:
        places = await self._pictures.push(session, saved, credential)
        pictures = {key: f"{self._settings.github_url}/{name}/blob/{path}?raw=true" for key, path in places.items()}
        return Wording.of(session, saved, self._settings.link_to(session), pictures)

    async def publish(self, name: str, attempt: Attempt) -> FinishPublish:
        session, request = attempt.session, attempt.request
        access = await self._tokens.to_publish(
            session, request.repository, name, workflows=attempt.may_change_workflows
        )
        pulls = Pulls(self._settings, self._api, access.api, name) if access.api else None
        branch, rules = await _destination(pulls, attempt)
        try:
            pushed = await self._opener.push(session, request.but(branch=branch), access.git, rules)
        except GitFailure as failure:
            if failure.failure.code != Cause.WORKFLOW_CHANGE and MAY_PASS.search(str(failure)):
                raise Delayed(str(failure)) from None
            raise
        # The first branch of an empty repository has nothing to be merged into.
        if not (pulls and request.base and rules.base):
            return pushed
        try:
            wording = await self._wording(name, session, attempt.saved, access.git)
            return pushed.but(pull_request=await _pull_request(pulls, wording, branch, pushed, rules))
        except (GitHubRefusal, Delayed) as error:
            if isinstance(error, Delayed) and not attempt.is_last:
                raise
            message = f"{branch} is pushed, but its pull request could not be opened or updated. {error}"
            return pushed.but(pull_request=Failure(code=Cause.PULL_REQUEST_REFUSED, message=message))


async def _pull_request(pulls: Pulls, wording: Wording, branch: str, pushed: FinishPublish, rules: GitHubRules) -> str:
    assert rules.base
    pull = await (pulls.get(rules.pull.number) if rules.pull and rules.is_pulls_branch else pulls.latest_of(branch))
    if pull and pull.is_open:
        await pulls.reword(pull, wording)
    if pull and (pull.is_open or pull.head.sha == pushed.result):
        return pull.html_url
    if rules.is_pulls_branch:
        raise Delayed("the pull request was closed during the push")
    return await pulls.open(branch, rules.base, wording, follows=pull or rules.pull)


async def _destination(pulls: Pulls | None, attempt: Attempt) -> tuple[str, GitHubRules]:
    branch, saved = attempt.request.branch, attempt.saved
    base, pull = saved.ref, None
    if pulls and saved.spec.onto:
        pull = await pulls.get(saved.spec.onto.number)
        is_in_repository = pull.is_open and not pull.is_from_fork
        if is_in_repository and _may_push_to(pull):
            return pull.head.ref, GitHubRules(pull.base.ref, pull, attempt.may_change_workflows, is_pulls_branch=True)
        base = pull.head.ref if is_in_repository else pull.base.ref
    if pulls and saved.pull_request:
        pull = await pulls.latest_of(branch) or pull
        base = pull.base.ref if pull and pull.head.ref == branch else base
    return branch, GitHubRules(base, pull, attempt.may_change_workflows, is_pulls_branch=False)


def _may_push_to(pull: PullRequest) -> bool:
    return pull.head.ref != pull.base.repo.default_branch
