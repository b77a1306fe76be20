"""One row for each session, to list sessions and to find those with something due. It is rebuilt from the logs."""

from collections.abc import Sequence
from datetime import datetime
from typing import LiteralString, NamedTuple

from offshift_chassis.database import Cursor, Database
from offshift_chassis.store import Head
from offshift_contracts.events import SessionStarted
from offshift_contracts.usage import SandboxCounts
from offshift_contracts.views import SessionSummary
from offshift_sessions.core.deadlines import next_due
from offshift_sessions.core.decision import Policy
from offshift_sessions.core.describe import session_view
from offshift_sessions.core.state import Session
from offshift_sessions.searching import words_of

# Raise this when the columns change. The table is then dropped once, and filled from the logs.
_CHANGES_OF_SHAPE = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS sessions (
    id text PRIMARY KEY, position bigint NOT NULL, started_at timestamptz NOT NULL, summary text NOT NULL,
    due timestamptz, sandbox text, host text, fence int, lease_due timestamptz, missed_probes int NOT NULL DEFAULT 0,
    project_id text, own_branch text, slot_of text[], busy boolean NOT NULL,
    status text NOT NULL, project text, owner text, words text NOT NULL
);
CREATE TABLE IF NOT EXISTS sessions_filling (one boolean PRIMARY KEY DEFAULT true);
CREATE TABLE IF NOT EXISTS slot_claims (claim text, holder text, session text, expires_at timestamptz);
CREATE INDEX IF NOT EXISTS sessions_by_project ON sessions (project_id, started_at, id);
CREATE INDEX IF NOT EXISTS sessions_by_branch ON sessions (own_branch) WHERE own_branch IS NOT NULL;
CREATE INDEX IF NOT EXISTS sessions_with_slot ON sessions (id) WHERE slot_of IS NOT NULL;
CREATE INDEX IF NOT EXISTS sessions_by_start ON sessions (started_at, id);
CREATE INDEX IF NOT EXISTS sessions_by_status ON sessions (status, started_at, id);
CREATE INDEX IF NOT EXISTS sessions_by_due ON sessions (due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS sessions_by_lease ON sessions (lease_due) WHERE lease_due IS NOT NULL
"""

_UPSERT = """
INSERT INTO sessions AS old
SELECT id, position, started_at, summary, due, sandbox, host, fence,
       CASE WHEN host IS NOT NULL THEN now() + make_interval(secs => %s) END, 0,
       project_id, own_branch, string_to_array(slot_of, ' '), busy, status, project, owner, words
FROM unnest(%b::text[], %b::bigint[], %b::timestamptz[], %b::text[], %s::timestamptz[], %s::text[], %s::text[],
            %s::int[], %s::text[], %s::text[], %s::text[], %s::boolean[],
            %s::text[], %s::text[], %s::text[], %s::text[])
     AS new (id, position, started_at, summary, due, sandbox, host, fence, project_id, own_branch, slot_of, busy,
             status, project, owner, words)
ON CONFLICT (id) DO UPDATE SET
    position = excluded.position, summary = excluded.summary, due = excluded.due,
    sandbox = excluded.sandbox, host = excluded.host, fence = excluded.fence,
    own_branch = excluded.own_branch, slot_of = excluded.slot_of, busy = excluded.busy,
    status = excluded.status, words = excluded.words,
    started_at = excluded.started_at, project_id = excluded.project_id,
    project = excluded.project, owner = excluded.owner,
    lease_due = CASE WHEN (old.sandbox, old.fence) = (excluded.sandbox, excluded.fence)
                     THEN coalesce(old.lease_due, excluded.lease_due) ELSE excluded.lease_due END,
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
        await self._database.migrate("sessions_view", ["DROP TABLE IF EXISTS sessions"] * _CHANGES_OF_SHAPE)
        await self._database.ensure(_SCHEMA)

    async def drop_strays(self) -> None:
        """The rows that no write would replace: of no log, or ahead of theirs."""
        await self._database.rows(
            "DELETE FROM sessions"
            " WHERE NOT EXISTS (SELECT FROM events WHERE (originator_id, originator_version) = (sessions.id, position))"
        )

    async def needs_filling(self) -> bool:
        """True from when the table is found empty until `filled`, however many starts that takes."""
        await self._database.rows(
            "INSERT INTO sessions_filling SELECT true WHERE NOT EXISTS (SELECT FROM sessions) ON CONFLICT DO NOTHING"
        )
        return bool(await self._database.rows("SELECT one FROM sessions_filling"))

    async def filled(self) -> None:
        await self._database.rows("DELETE FROM sessions_filling")

    def write(self, cursor: Cursor, heads: Sequence[Head[Session]]) -> None:
        columns = zip(*map(self._row, heads), strict=True)
        cursor.execute(_UPSERT, [self._lease_seconds, *map(list, columns)])

    async def logged(self, *, only_missing: bool) -> list[str]:
        """The sessions that have a log, in the order in which a commit locks rows."""
        rows = await self._database.rows(
            "SELECT originator_id FROM events WHERE originator_version = 1 AND topic LIKE %s"
            " AND NOT (%s AND EXISTS (SELECT FROM sessions WHERE id = originator_id))",
            [f"%.{SessionStarted.message_name}.%", only_missing],
        )
        return sorted(row["originator_id"] for row in rows)

    async def newest(
        self, after: str | None, limit: int, project_ids: Sequence[str] | None
    ) -> tuple[SessionSummary, ...]:
        """Of these projects; with None, all."""
        scope: LiteralString = "true" if project_ids is None else "project_id = ANY(%(projects)s::text[])"
        older: LiteralString = "true"
        if after:
            older = f"(started_at, id) < (SELECT started_at, id FROM sessions WHERE id = %(after)s AND {scope})"
        rows = await self._database.rows(
            f"SELECT summary FROM sessions WHERE {scope} AND {older} ORDER BY started_at DESC, id DESC LIMIT %(limit)s",
            {"projects": list(project_ids or ()), "after": after, "limit": limit},
        )
        return tuple(SessionSummary.model_validate_json(row["summary"]) for row in rows)

    async def publisher_of(self, branch: str) -> str | None:
        """The session that made and published this branch, unless several could be meant."""
        rows = await self._database.rows("SELECT id FROM sessions WHERE own_branch = %s LIMIT 2", [branch])
        return rows[0]["id"] if len(rows) == 1 else None

    async def slots_held(self) -> SandboxCounts:
        counts: dict[str, dict[str, int]] = {"project": {}, "user": {}}
        for row in await self._database.rows(
            "SELECT holder, count(*) FROM sessions, unnest(slot_of) holder WHERE slot_of IS NOT NULL GROUP BY holder"
        ):
            scope, _, holder = row["holder"].partition(":")
            counts[scope][holder] = row["count"]
        return SandboxCounts(by_project=counts["project"], by_user=counts["user"])

    async def has_deadline_passed(self, now: datetime) -> bool:
        """Whether `due` or `take_lapsed` would find anything. An idle service asks only this."""
        [row] = await self._database.rows(
            "SELECT (SELECT min(due) FROM sessions) <= %s OR (SELECT min(lease_due) FROM sessions) <= now() AS passed",
            [now],
        )
        return bool(row["passed"])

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
        view = session_view(state, head.position)
        summary = view.model_dump_json(include=_SUMMARY_FIELDS)
        status = "failed" if view.outcome == "failed" and view.status == "idle" else view.status
        found_by = (status, view.project, None if view.errand else view.owner, words_of(view))
        leased = (state.sandbox.id, lease.host, lease.fence) if state.sandbox and lease else (None, None, None)
        spec, due = state.started.spec, next_due(state, self._policy)
        scoped = (spec.project_id, None if spec.onto else state.branch, *_slot(state))
        return state.started.session, head.position, state.started_at, summary, due, *leased, *scoped, *found_by


def _slot(state: Session) -> tuple[str | None, bool]:
    """Whose quotas on sandboxes the session counts against, and whether it must not be asked to give way."""
    spec = state.started.spec
    senders = {prompt.asked.sender for prompt in state.queue if prompt.asked.kind == "prompt"}
    if not (senders or state.sandbox):
        return None, False
    holders = [f"user:{sender}" for sender in senders or [state.sender]]
    holders += [f"project:{spec.project_id}"] if spec.project_id else []
    return " ".join(holders), bool(senders or spec.errand)
