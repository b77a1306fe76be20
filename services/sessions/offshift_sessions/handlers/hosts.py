"""The sandbox hosts: who has reported lately, and who is drained. Like a lease's renewal, this is in no log."""

from http import HTTPStatus

from psycopg.rows import DictRow

from offshift_chassis.bus import Bus
from offshift_contracts import hosts, subjects
from offshift_contracts.access import Authorize
from offshift_contracts.problems import Refusal
from offshift_sessions.handlers.vetting import Vetting
from offshift_sessions.sessions import Sessions

MISSED_REPORTS = 3

_SCHEMA = """
CREATE TABLE hosts (
    host text PRIMARY KEY, machine text NOT NULL, capacity int NOT NULL, heard_at timestamptz NOT NULL,
    draining boolean NOT NULL DEFAULT false
)
"""

_REPORT = """
INSERT INTO hosts VALUES (%s, %s, %s, now())
ON CONFLICT (host) DO UPDATE SET machine = excluded.machine, capacity = excluded.capacity, heard_at = now()
RETURNING draining
"""

_LIST = """
SELECT hosts.*, coalesce(sandboxes, 0) AS sandboxes, coalesce(busy, 0) AS busy,
       heard_at < now() - make_interval(secs => %(silence)s) AS silent
FROM hosts LEFT JOIN (
    SELECT host, count(*) AS sandboxes, count(*) FILTER (WHERE busy) AS busy
    FROM sessions WHERE lease_due IS NOT NULL GROUP BY host
) leased USING (host)
WHERE host = %(host)s OR (%(host)s::text IS NULL AND heard_at > now() - interval '7 days')
ORDER BY host
"""


class HostHandlers:
    def __init__(self, sessions: Sessions, bus: Bus) -> None:
        self._database, self._bus, self._vetting = sessions.logs.database, bus, Vetting(sessions, bus)
        self._switch = sessions.switch

    async def start(self) -> None:
        await self._database.migrate("hosts", [_SCHEMA])
        self._vetting.register()
        self._bus.on(hosts.ReportHost, self._report, senders={"sandboxes"})
        self._bus.on(hosts.ListHosts, self._list, senders={"gateway"})
        self._bus.on(hosts.DrainHost, self._drain, senders={"gateway"})

    async def _report(self, request: hosts.ReportHost, sender: str) -> hosts.HostOrders:
        [row] = await self._database.rows(_REPORT, [request.host, request.machine, request.capacity])
        return hosts.HostOrders(draining=row["draining"], disabled=bool(self._switch.why_disabled))

    async def _list(self, request: hosts.ListHosts, sender: str) -> hosts.HostList:
        await self._bus.ask(Authorize(person=request.person, action="operate"))
        return hosts.HostList(hosts=await self.views())

    async def _drain(self, request: hosts.DrainHost, sender: str) -> hosts.HostView:
        await self._bus.ask(Authorize(person=request.person, action="operate"))
        await self._database.rows("UPDATE hosts SET draining = %s WHERE host = %s", [request.draining, request.host])
        if not (found := await self.views(request.host)):
            raise Refusal("host_not_found", f"there is no sandbox host {request.host}", HTTPStatus.NOT_FOUND)
        await self._bus.tell(hosts.WakeHost(), to=subjects.host(request.host))
        return found[0]

    async def views(self, host: str | None = None) -> tuple[hosts.HostView, ...]:
        rows = await self._database.rows(_LIST, {"host": host, "silence": MISSED_REPORTS * hosts.REPORT_SECONDS})
        return tuple(hosts.HostView.model_validate(row | {"status": _status(row)}) for row in rows)


def _status(row: DictRow) -> str:
    if row["draining"] and not row["sandboxes"]:
        return "drained"
    if row["silent"]:
        return "silent"
    if row["draining"]:
        return "draining"
    return "full" if row["busy"] >= row["capacity"] else "ready"
