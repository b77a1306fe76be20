import pytest

from offshift_chassis.audit.exporting import Exports
from offshift_chassis.audit.verifying import Verifier
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.store import Store
from offshift_contracts.audit import Bookmark, ExportLogs, Selection
from offshift_contracts.message import Model
from offshift_contracts.transcript import Text


class Said(Model):
    last: str = ""


def evolve(state, event, stamp):
    return Said(last=getattr(event, "reason", "") or state.last)


class Replica:
    """A store of the sessions service with no rules, and its exports."""

    def __init__(self, store, logs, gateway):
        self.store, self.logs, self._gateway = store, logs, gateway

    def append(self, log, *events):
        events = [Text(text=event) if isinstance(event, str) else event for event in events]
        return self.store.execute(log, lambda state, now: events, actor="test", cause="test")

    async def export(self, **selection):
        asked = ExportLogs(person="admin", export="e", services=("sessions",), selection=Selection(**selection))
        lines, start = [], Bookmark()
        while start:
            page = await self._gateway.ask(asked.but(start=start), to="sessions")
            lines, start = lines + page.lines.encode().split(b"\n"), page.next
        return lines

    def faults(self, lines):
        found = Verifier(self.logs.signer.trust).faults(lines)
        return [(fault.kind, fault.log and fault.log.removeprefix("sessions/"), fault.position) for fault in found]

    async def tamper(self, statement, *parameters):
        """As the database's owner, who can switch the triggers off."""

        def change(cursor):
            cursor.execute("ALTER TABLE events DISABLE TRIGGER USER")
            cursor.execute(statement, parameters or None)
            cursor.execute("ALTER TABLE events ENABLE TRIGGER USER")

        await self.logs.database.transact(change)


@pytest.fixture
def open_replica(connect, settings):
    async def anyone(request, caller):
        return None

    async def opened():
        service = await connect("sessions")
        logs = await Logs.open(service.open_database(settings))
        outbox = Outbox(logs.database, service.bus)
        await outbox.start()
        store = Store(logs, outbox, service.bus, Said(), evolve)
        await store.start()
        Exports(logs, service.bus, authorize=anyone).register()
        await service.bus.serve()
        return Replica(store, logs, (await connect("gateway")).bus)

    return opened
