"""The logs of the runs, and one row for each, to list them and to find those that wait."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, LiteralString

from offshift_chassis.rows import StoreWithRows, Table
from offshift_chassis.store import Head
from offshift_contracts.evaluations import RunSummary
from offshift_contracts.message import Event
from offshift_evaluations.runs.describe import summary
from offshift_evaluations.runs.rules import Decision
from offshift_evaluations.runs.state import Run, evolve
from offshift_evaluations.shared import Shared

LOG_PREFIX = "run_"

_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    id text PRIMARY KEY, position bigint NOT NULL, project_id text NOT NULL, requested_at timestamptz NOT NULL,
    summary text NOT NULL, ended boolean NOT NULL, deadline timestamptz, errand text, verifies text, fixes text[]
);
CREATE INDEX IF NOT EXISTS runs_by_project ON runs (project_id, requested_at, id);
CREATE INDEX IF NOT EXISTS runs_under_way ON runs (project_id) WHERE NOT ended;
CREATE INDEX IF NOT EXISTS runs_by_fix ON runs USING gin (fixes)
"""
_UPSERT = """
INSERT INTO runs AS old VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s::text[])
ON CONFLICT (id) DO UPDATE SET (position, summary, ended, deadline, errand, fixes) =
    (excluded.position, excluded.summary, excluded.ended, excluded.deadline, excluded.errand, excluded.fixes)
WHERE old.position <= excluded.position
"""
_PAGE = """
SELECT summary FROM runs WHERE project_id = %(project)s
AND (%(after)s::text IS NULL OR (requested_at, id) < (SELECT requested_at, id FROM runs WHERE id = %(after)s))
ORDER BY requested_at DESC, id DESC LIMIT %(limit)s
"""


class Runs:
    def __init__(self, shared: Shared) -> None:
        self._name, self._database = shared.bus.name, shared.logs.database
        table = Table("runs", LOG_PREFIX, _SCHEMA, _UPSERT, _row)
        self._store = StoreWithRows(shared.logs, shared.outbox, shared.bus, Run(), evolve, table)

    async def start(self) -> None:
        await self._store.start()

    async def read(self, run: str) -> Run:
        return (await self._store.read(LOG_PREFIX + run)).state

    async def decide(self, run: str, command: Callable[[Decision], None], *, cause: str, actor: str = "") -> Run:
        def events(state: Run, now: datetime) -> Sequence[Event]:
            decision = Decision(state, now)
            command(decision)
            return decision.events

        return (await self._store.execute(LOG_PREFIX + run, events, actor=actor or self._name, cause=cause)).state

    async def page(self, project_id: str, after: str | None, limit: int) -> tuple[RunSummary, ...]:
        rows = await self._database.rows(_PAGE, {"project": project_id, "after": after, "limit": limit})
        return tuple(RunSummary.model_validate_json(row["summary"]) for row in rows)

    async def under_way(self, project_id: str) -> list[str]:
        return await self._ids("SELECT id FROM runs WHERE NOT ended AND project_id = %s", project_id)

    async def overdue(self, now: datetime) -> list[str]:
        return await self._ids("SELECT id FROM runs WHERE NOT ended AND deadline <= %s", now)

    async def verifying(self, fix: str) -> list[str]:
        return await self._ids("SELECT id FROM runs WHERE NOT ended AND verifies = %s", fix)

    async def awaiting(self, errand: str) -> str | None:
        return next(iter(await self._ids("SELECT id FROM runs WHERE NOT ended AND errand = %s", errand)), None)

    async def fixed_by(self, session: str) -> str | None:
        return next(iter(await self._ids("SELECT id FROM runs WHERE fixes @> ARRAY[%s::text]", session)), None)

    async def rebuild(self) -> None:
        await self._store.rebuild()

    async def _ids(self, query: LiteralString, *params: object) -> list[str]:
        return [row["id"] for row in await self._database.rows(query, params)]


def _row(head: Head[Run]) -> list[Any]:
    state, asked = head.state, head.state.asked
    return [
        *(asked.run, head.position, asked.project_id, state.requested_at, summary(state).model_dump_json()),
        *(state.has_ended, state.deadline, state.errand, asked.verifies and asked.verifies.fix, list(state.fixes)),
    ]
