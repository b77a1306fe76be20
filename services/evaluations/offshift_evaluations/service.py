"""Wires the evaluations service."""

from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.service import Service
from offshift_chassis.settings import Settings
from offshift_evaluations.explorations.wiring import start_explorations
from offshift_evaluations.runs.wiring import start_runs
from offshift_evaluations.scenarios.library import Library
from offshift_evaluations.scenarios.requests import ScenarioRequests
from offshift_evaluations.shared import Shared
from offshift_evaluations.toolboxes import Toolboxes


async def start(service: Service) -> None:
    bus, database = service.bus, service.open_database(Settings())
    logs, outbox = await Logs.open(database), Outbox(database, bus)
    library = Library(logs, outbox, bus)
    await outbox.start()
    await library.start()
    shared = Shared(bus, service.tasks, logs, outbox, library, Toolboxes(bus))
    ScenarioRequests(bus, shared.library).register()
    await start_runs(shared)
    await start_explorations(shared)
    await bus.serve()
