"""Wires the evaluations service."""

from offshift_chassis.audit.exporting import Exports
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.service import Service
from offshift_contracts.access import Authorize
from offshift_contracts.commands import RebuildViews
from offshift_contracts.message import Done
from offshift_evaluations.explorations.wiring import start_explorations
from offshift_evaluations.runs.wiring import start_runs
from offshift_evaluations.scenarios.handlers import ScenarioRequests
from offshift_evaluations.scenarios.library import Library
from offshift_evaluations.settings import EvaluationsSettings
from offshift_evaluations.shared import Shared
from offshift_evaluations.toolboxes import Toolboxes


async def start(service: Service) -> None:
    settings, bus = EvaluationsSettings(), service.bus
    database = service.open_database(settings)
    logs, outbox = await Logs.open(database), Outbox(database, bus)
    library = Library(logs, outbox, bus)
    await outbox.start()
    await library.start()
    shared = Shared(bus, service.tasks, logs, outbox, library, Toolboxes(bus))
    ScenarioRequests(bus, shared.library).register()
    explorations = await start_explorations(shared)
    runs = await start_runs(shared, explorations, settings.run_wait_seconds)

    async def rebuild_views(request: RebuildViews, sender: str) -> Done:
        await bus.ask(Authorize(person=request.person, action="operate"))
        await runs.rebuild()
        await explorations.rebuild()
        return Done()

    bus.on(RebuildViews, rebuild_views, senders={"gateway"})
    Exports(logs, bus).register()
    await bus.serve()
