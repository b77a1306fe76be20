"""The publisher: pushes saved work to its branch, opens its pull request, and shows it as a patch."""

from http import HTTPStatus

from offshift_chassis.consumer import consume
from offshift_chassis.git import GitError, GitFailure
from offshift_chassis.github.api import open_api
from offshift_chassis.github.settings import GitHubSettings
from offshift_chassis.service import Service
from offshift_chassis.tasks import every
from offshift_contracts.access import GetGitCredential
from offshift_contracts.events import NoteAttached, PublishRequested
from offshift_contracts.problems import Refusal
from offshift_contracts.work import Diff, GetDiff, GetSavedWork
from offshift_publisher.diff import patch
from offshift_publisher.github.access import Tokens
from offshift_publisher.github.pictures import Pictures
from offshift_publisher.github.publishing import GitHubPublisher
from offshift_publisher.opening import Opener
from offshift_publisher.publishing import Publishing
from offshift_publisher.scratch import ScratchSpace

SWEEP_SECONDS = 60


async def start(service: Service) -> None:
    settings, bus = GitHubSettings(), service.bus
    space = ScratchSpace(settings.home / "publishing")
    api = await service.resources.enter_async_context(open_api(settings))
    opener = Opener(bus, settings.home / "mirrors", space)
    github = GitHubPublisher(settings, api, Tokens(settings, api, bus), opener, Pictures(bus, opener))
    publishing = Publishing(bus, service.open_database(settings), settings, opener, github)

    async def diff(request: GetDiff, sender: str) -> Diff:
        session = request.session
        saved = await bus.ask(GetSavedWork(session=session))
        if not ((checkpoint := saved.checkpoint) and checkpoint.work and checkpoint.snapshot):
            return Diff(patch="")
        repository = saved.spec.repository
        credential = await bus.ask(GetGitCredential(session=session, repository=repository))
        try:
            async with opener.open(
                session, repository, credential, saved.base, checkpoint.work, checkpoint.masks
            ) as work:
                text = await patch(work.scratch, saved.base, checkpoint.snapshot, work.scrubber)
            return Diff(patch=text, snapshot=checkpoint.snapshot)
        except (GitFailure, GitError) as error:
            raise Refusal("diff_failed", str(error), HTTPStatus.BAD_GATEWAY) from None

    service.tasks.spawn(every(SWEEP_SECONDS, space.sweep))
    await publishing.jobs.start(service.tasks, bus)
    await publishing.notes.start(service.tasks)
    bus.on(GetDiff, diff, senders={"gateway"})
    await bus.serve()
    await consume(bus, PublishRequested, publishing.requested)
    await consume(bus, NoteAttached, publishing.noted)
