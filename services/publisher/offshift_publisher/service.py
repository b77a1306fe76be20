"""The publisher: pushes saved work to its branch, opens its pull request, and shows it as a patch."""

from functools import partial

from offshift_chassis.consumer import consume
from offshift_chassis.github.api import open_api
from offshift_chassis.github.settings import GitHubSettings
from offshift_chassis.service import Service
from offshift_chassis.tasks import every
from offshift_contracts.events import NoteAttached, PublishRequested
from offshift_contracts.work import GetDiff
from offshift_publisher.diff import answer_diff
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

    service.tasks.spawn(every(SWEEP_SECONDS, space.sweep))
    await publishing.jobs.start(service.tasks, bus)
    await publishing.notes.start(service.tasks)
    bus.on(GetDiff, partial(answer_diff, bus, opener), senders={"gateway"})
    await bus.serve()
    await consume(bus, PublishRequested, publishing.requested)
    await consume(bus, NoteAttached, publishing.noted)
