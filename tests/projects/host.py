from offshift_contracts import hosting, reports
from offshift_contracts.ids import derived_id
from offshift_contracts.message import Tagged


class Host:
    """Speaks for the first sandbox of a session."""

    def __init__(self, buses, session):
        self.bus, self.after = buses.sandboxes, 0
        self.ids = {"session": session, "sandbox": derived_id(session, "0")}

    async def boot(self):
        await self.bus.ask(hosting.ClaimSandbox(**self.ids, host="h", owner="o"))
        return await self.report(reports.SandboxReady)

    async def report(self, kind, **fields):
        report = Tagged.of(kind(sandbox=self.ids["sandbox"], **fields))
        await self.bus.ask(hosting.SyncSandbox(**self.ids, fence=1, after=self.after, reports=(report,), turn=0))
        self.after += 1
        return self
