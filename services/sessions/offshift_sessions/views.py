"""One row for each session, to list sessions and to find those with something due. It is rebuilt from the logs."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from offshift_chassis.database import Cursor, Database
from offshift_chassis.store import Head
from offshift_contracts.events import SessionStarted
from offshift_contracts.views import SessionSummary
from offshift_sessions.core.deadlines import next_due
from offshift_sessions.core.decision import Policy
from offshift_sessions.core.describe import session_view
from offshift_sessions.core.state import Session

_SCHEMA = """
CREATE TABLE IF NOT EXISTS sessions (
    id text PRIMARY KEY, position bigint NOT NULL, started_at timestamptz NOT NULL, summary text NOT NULL,
    due timestamptz, sandbox text, host text, fence int, lease_due timestamptz, missed_probes int NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS sessions_by_start ON sessions (started_at, id);
CREATE INDEX IF NOT EXISTS sessions_by_due ON sessions (due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS sessions_by_lease ON sessions (lease_due) WHERE lease_due IS NOT NULL
"""

_UPSERT = """
INSERT INTO sessions AS old
SELECT *, CASE WHEN host IS NOT NULL THEN now() + make_interval(secs => %s) END
FROM unnest(%b::text[], %b::bigint[], %b::timestamptz[], %b::text[], %s::timestamptz[], %s::text[], %s::text[],
            %s::int[]) AS new (id, position, started_at, summary, due, sandbox, host, fence)
ON CONFLICT (id) DO UPDATE SET
    position = excluded.position, summary = excluded.summary, due = excluded.due,
    sandbox = excluded.sandbox, host = excluded.host, fence = excluded.fence,
    lease_due = CASE WHEN (old.sandbox, old.fence) = (excluded.sandbox, excluded.fence)
                     THEN old.lease_due ELSE excluded.lease_due END,
    missed_probes = CASE WHEN (old.sandbox, old.fence) = (excluded.sandbox, excluded.fence)
                         THEN old.missed_probes ELSE 0 END
WHERE old.position <= excluded.position
"""
_SUMMARY_FIELDS = set(SessionSummary.model_fields)


class Lapsed(NamedTuple):
    session: str
    sandbox: str
    host: str
    missed_probes: int


class Views:
    def __init__(self, database: Database, policy: Policy, lease_seconds: float) -> None:
        self._database, self._policy, self._lease_seconds = database, policy, lease_seconds

    async def create(self) -> None:
        await self._database.ensure(_SCHEMA)

    async def clear(self) -> None:
        await self._database.rows("DELETE FROM sessions")

    def write(self, cursor: Cursor, heads: Sequence[Head[Session]]) -> None:
        columns = zip(*map(self._row, heads), strict=True)
        cursor.execute(_UPSERT, [self._lease_seconds, *map(list, columns)])

    async def missing(self) -> list[str]:
        """Some of the sessions that have a log and no row."""
        rows = await self._database.rows(
            "SELECT originator_id FROM events WHERE originator_version = 1 AND topic LIKE %s"
            " AND NOT EXISTS (SELECT FROM sessions WHERE id = originator_id) LIMIT 200",
            [f"%.{SessionStarted.message_name}.%"],
        )
        return [row["originator_id"] for row in rows]

    async def newest(self, after: str | None, limit: int) -> tuple[SessionSummary, ...]:
        if after is None:
            rows = await self._database.rows(
                "SELECT summary FROM sessions ORDER BY started_at DESC, id DESC LIMIT %s", [limit]
            )
        else:
            rows = await self._database.rows(
                "SELECT summary FROM sessions"
                " WHERE (started_at, id) < (SELECT started_at, id FROM sessions WHERE id = %s)"
                " ORDER BY started_at DESC, id DESC LIMIT %s",
                [after, limit],
            )
        return tuple(SessionSummary.model_validate_json(row["summary"]) for row in rows)

    async def due(self, now: datetime) -> list[str]:
        rows = await self._database.rows("SELECT id FROM sessions WHERE due <= %s ORDER BY due LIMIT 1000", [now])
        return [row["id"] for row in rows]

    async def renew(self, session: str, sandbox: str) -> None:
        await self._database.rows(
            "UPDATE sessions SET lease_due = now() + make_interval(secs => %s), missed_probes = 0"
            " WHERE id = %s AND sandbox = %s AND host IS NOT NULL",
            [self._lease_seconds, session, sandbox],
        )

    async def take_lapsed(self, next_probe_seconds: float) -> list[Lapsed]:
        """Each lapsed lease goes to one replica, and counts as a missed probe until it is renewed."""
        rows = await self._database.rows(
            "UPDATE sessions SET lease_due = now() + make_interval(secs => %s), missed_probes = missed_probes + 1"
            " WHERE id IN (SELECT id FROM sessions WHERE lease_due <= now() LIMIT 1000 FOR UPDATE SKIP LOCKED)"
            " RETURNING id AS session, sandbox, host, missed_probes",
            [next_probe_seconds],
        )
        return [Lapsed(**row) for row in rows]

    def _row(self, head: Head[Session]) -> tuple[object, ...]:
        state, lease = head.state, head.state.lease
        summary = session_view(state, head.position).model_dump_json(include=_SUMMARY_FIELDS)
        leased = (state.sandbox.id, lease.host, lease.fence) if state.sandbox and lease else (None, None, None)
        return state.started.session, head.position, state.started_at, summary, next_due(state, self._policy), *leased
