from datetime import timedelta

from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.service import Service
from offshift_chassis.store import Store
from offshift_chassis.tasks import every, when_available
from offshift_contracts.views import ExecutionView
from offshift_sessions import execution
from offshift_sessions.checkpoints import Checkpoints
from offshift_sessions.core.decision import Policy
from offshift_sessions.handlers.audit import AuditHandlers
from offshift_sessions.handlers.callers import CallerHandlers
from offshift_sessions.handlers.clock import TICK_SECONDS, Clock
from offshift_sessions.handlers.diagnosing import DiagnosisHandlers
from offshift_sessions.handlers.hosts import HostHandlers
from offshift_sessions.handlers.notes import NoteHandlers
from offshift_sessions.handlers.operating import OperatingHandlers
from offshift_sessions.handlers.reading import ReadingHandlers
from offshift_sessions.handlers.workers import WorkerHandlers
from offshift_sessions.levels import Levels
from offshift_sessions.restoring import give_up_restored_sandboxes
from offshift_sessions.sessions import Sessions
from offshift_sessions.settings import SessionsSettings
from offshift_sessions.views import Views


async def start(service: Service) -> None:
    settings, bus = SessionsSettings(), service.bus
    policy = Policy(timedelta(seconds=settings.idle_seconds), timedelta(seconds=settings.input_expiry_seconds))
    database = service.open_database(settings)
    logs = await Logs.open(database)
    outbox = Outbox(database, bus)
    await outbox.start()

    switch_store = Store(logs, outbox, bus, ExecutionView(), execution.evolve)
    await switch_store.start()
    switch = execution.ExecutionSwitch(switch_store)
    await when_available(switch.refresh)

    sessions = Sessions(logs, outbox, bus, Views(database, policy, settings.lease_seconds), switch, policy)
    await sessions.start()
    await when_available(sessions.fill_views)
    await give_up_restored_sandboxes(sessions)
    await Checkpoints(database, bus).start()

    CallerHandlers(sessions, bus).register()
    ReadingHandlers(sessions, bus).register()
    OperatingHandlers(sessions, bus).register()
    NoteHandlers(sessions, bus).register()
    WorkerHandlers(sessions, bus, settings.lease_seconds).register()
    hosts = HostHandlers(sessions, bus)
    await hosts.start()
    await DiagnosisHandlers(sessions, bus, hosts.views).start()
    Levels(sessions, bus, hosts.views).register()
    await AuditHandlers(sessions, bus).start()
    await bus.serve()
    service.tasks.spawn(every(TICK_SECONDS, Clock(sessions, bus, settings).tick))
