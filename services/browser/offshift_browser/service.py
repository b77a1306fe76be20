"""Wires the browser service."""

from offshift_browser.browsers import Browsers
from offshift_browser.handlers.browsers import Handlers
from offshift_browser.handlers.recordings import Library
from offshift_browser.permission import Permissions
from offshift_browser.recordings import Recordings
from offshift_browser.registry import Registry
from offshift_browser.settings import BrowserSettings
from offshift_chassis.consumer import consume
from offshift_chassis.service import Service
from offshift_chassis.tasks import every
from offshift_contracts.audit import ContentErased
from offshift_contracts.events import SandboxReleased
from offshift_contracts.projects import ProjectDeleted

SWEEP_SECONDS = 3600


async def start(service: Service) -> None:
    settings, bus = BrowserSettings(), service.bus
    database = service.open_database(settings)
    registry, recordings, permissions = Registry(database), Recordings(database), Permissions(bus)
    await registry.start()
    await recordings.start()
    browsers = Browsers(service, settings, registry, recordings)

    Handlers(bus, settings, browsers, permissions).register()
    Library(recordings, permissions).register(bus)
    await bus.serve(browsers.address)
    await bus.serve()

    await consume(bus, SandboxReleased, browsers.sandbox_released, at_once=4)
    await consume(bus, ProjectDeleted, browsers.project_deleted, sender="projects", at_once=2)
    await consume(bus, ContentErased, lambda event, record: registry.erase_session(record.subject), at_once=2)
    service.tasks.spawn(browsers.watch_the_others())
    service.tasks.spawn(every(SWEEP_SECONDS, lambda: registry.erase_older_than(settings.recording_days)))
