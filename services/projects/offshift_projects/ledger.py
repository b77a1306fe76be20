"""The model tokens and browser minutes that were used, and the view of their daily totals.

Each entry is a log of one event, so one that comes again is counted once, however late.
"""

from collections.abc import Sequence
from datetime import date

from psycopg.rows import DictRow

from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.store import Change, Store
from offshift_chassis.tasks import when_available
from offshift_contracts.message import Model
from offshift_contracts.usage import Scope, UsageCounted

_TOTALS = """
CREATE TABLE usage_days (
    scope text, holder text, meter text, day date, amount bigint NOT NULL, PRIMARY KEY (scope, holder, meter, day)
)
"""
# In one order everywhere, so that two replicas cannot deadlock.
_ADD = """
INSERT INTO usage_days AS old
SELECT scope, holder, meter, day, sum(amount)
FROM events,
     jsonb_to_record(convert_from(state, 'UTF8')::jsonb -> 'data')
         AS entry (meter text, day date, amount bigint, project_id text, person text),
     LATERAL (VALUES ('project', project_id), ('user', person)) AS holders (scope, holder)
WHERE topic = %(type)s AND originator_version = 1 AND holder IS NOT NULL {}
GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4
ON CONFLICT (scope, holder, meter, day) DO UPDATE SET amount = old.amount + excluded.amount
"""


class Entry(Model):
    is_counted: bool = False


class Ledger:
    def __init__(self, logs: Logs, outbox: Outbox, bus: Bus) -> None:
        self._database, self._actor = logs.database, bus.name
        self._store = Store(logs, outbox, bus, Entry(), lambda *_: Entry(is_counted=True), _add_to_totals)

    async def start(self) -> None:
        await self._store.start()
        await when_available(lambda: self._database.transact(lambda cursor: _build_totals(cursor, anew=False)))

    async def rebuild(self) -> None:
        await self._database.transact(lambda cursor: _build_totals(cursor, anew=True))

    async def count(self, entry: str, used: UsageCounted) -> None:
        await self._store.execute(
            f"usage_{entry}", lambda state, now: () if state.is_counted else [used], actor=self._actor, cause=entry
        )

    async def totals(self, holders: Sequence[tuple[Scope, str]], since: date) -> list[DictRow]:
        return await self._database.rows(
            "SELECT * FROM usage_days WHERE (scope, holder) IN (SELECT * FROM unnest(%s::text[], %s::text[]))"
            " AND day >= %s",
            [[scope for scope, _ in holders], [holder for _, holder in holders], since],
        )


def _add_to_totals(cursor: Cursor, changes: Sequence[Change[Entry]]) -> None:
    arguments = {"type": UsageCounted.message_type, "logs": [change.log for change in changes]}
    cursor.execute(_ADD.format("AND originator_id = ANY(%(logs)s::text[])"), arguments)


def _build_totals(cursor: Cursor, *, anew: bool) -> None:
    """An entry that is counted meanwhile waits for the table's lock, and is added afterwards."""
    cursor.execute("SELECT pg_advisory_xact_lock(hashtext('usage_days'))")
    if anew or cursor.execute("SELECT 1 WHERE to_regclass('usage_days') IS NULL").fetchall():
        cursor.execute("DROP TABLE IF EXISTS usage_days")
        cursor.execute(_TOTALS)
        cursor.execute(_ADD.format(""), {"type": UsageCounted.message_type})
