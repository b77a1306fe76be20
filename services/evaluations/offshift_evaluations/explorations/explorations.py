"""The explorations' logs, and the table that lists them and holds their deadlines."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from eventsourcing.persistence import IntegrityError

from offshift_chassis.rows import StoreWithRows, Table
from offshift_chassis.store import Head
from offshift_chassis.tasks import every
from offshift_contracts.explorations import ExplorationStarted, ExplorationSummary
from offshift_contracts.message import Event
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Failure
from offshift_evaluations.access import scrubbed
from offshift_evaluations.explorations import rules
from offshift_evaluations.explorations.describe import summary_of
from offshift_evaluations.explorations.review import RUNNING
from offshift_evaluations.explorations.state import Exploration, evolve
from offshift_evaluations.shared import Shared

LOG_PREFIX = "exploration_"
# Only for the deadlines of a replica that has died: this one wakes for those that it knows.
POLL_SECONDS = 30

_SCHEMA = """
CREATE TABLE IF NOT EXISTS explorations (
    id text PRIMARY KEY, position bigint NOT NULL, project_id text NOT NULL, started_at timestamptz NOT NULL,
    is_open boolean NOT NULL, deadline timestamptz, summary text NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS one_exploration_at_a_time ON explorations (project_id) WHERE is_open;
CREATE INDEX IF NOT EXISTS explorations_by_project ON explorations (project_id, started_at, id)
"""
_UPSERT = """
INSERT INTO explorations AS old VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT (id) DO UPDATE
SET (position, is_open, deadline, summary) = (excluded.position, excluded.is_open, excluded.deadline, excluded.summary)
WHERE old.position <= excluded.position
"""
_PAGE = """
SELECT summary FROM explorations WHERE project_id = %(project)s
AND (%(after)s::text IS NULL OR (started_at, id) < (SELECT started_at, id FROM explorations WHERE id = %(after)s))
ORDER BY started_at DESC, id DESC LIMIT %(limit)s
"""

Command = Callable[[Exploration, datetime], Sequence[Event]]


class Explorations:
    def __init__(self, shared: Shared) -> None:
        self._bus, self._database, self._tasks = shared.bus, shared.logs.database, shared.tasks
        table = Table("explorations", LOG_PREFIX, _SCHEMA, _UPSERT, _row)
        self._store = StoreWithRows(shared.logs, shared.outbox, shared.bus, Exploration(), evolve, table)
        self.rebuild = self._store.rebuild
        self._wake = asyncio.Event()

    async def start(self) -> None:
        await self._store.start()
        self._tasks.spawn(every(POLL_SECONDS, self._end_overdue, self._wake))

    async def read(self, exploration: str) -> Exploration:
        return (await self._store.read(LOG_PREFIX + exploration)).state

    async def decide(self, exploration: str, command: Command, *, actor: str | None = None, cause: str) -> Exploration:
        log = LOG_PREFIX + exploration
        return (await self._store.execute(log, command, actor=actor or self._bus.name, cause=cause)).state

    async def add(self, started: ExplorationStarted) -> Exploration:
        try:
            state = await self.decide(
                started.exploration, lambda state, now: rules.start(state, started), actor=started.person, cause="start"
            )
        except IntegrityError:
            other = await self.open_in(started.project_id) or ""
            detail = f"the project is being explored already: wait for exploration {other}, or stop it"
            raise Refusal(RUNNING, detail, HTTPStatus.CONFLICT, fields={"exploration": other}) from None
        self._wake.set()
        return state

    async def fail(self, started: ExplorationStarted, code: str, message: str) -> None:
        [message] = await scrubbed(self._bus, started.project_id, [message])
        failure = Failure(code=code, message=message)
        await self.decide(started.exploration, lambda state, now: rules.end(state, "failed", failure), cause=code)

    async def open_in(self, project_id: str) -> str | None:
        rows = await self._database.rows("SELECT id FROM explorations WHERE project_id = %s AND is_open", [project_id])
        return rows[0]["id"] if rows else None

    async def page(self, project_id: str, after: str | None, limit: int) -> tuple[ExplorationSummary, ...]:
        rows = await self._database.rows(_PAGE, {"project": project_id, "after": after, "limit": limit})
        return tuple(ExplorationSummary.model_validate_json(row["summary"]) for row in rows)

    async def _end_overdue(self) -> None:
        rows = await self._database.rows("SELECT id, deadline FROM explorations WHERE is_open AND deadline IS NOT NULL")
        waits = []
        for row in rows:
            if (wait := (row["deadline"] - datetime.now(UTC)).total_seconds()) > 0:
                waits.append(wait)
            else:
                await self.decide(row["id"], rules.expire, cause="deadline")
        if waits and min(waits) < POLL_SECONDS:
            asyncio.get_running_loop().call_later(min(waits) + 0.01, self._wake.set)


def _row(head: Head[Exploration]) -> list[object]:
    state, started = head.state, head.state.started
    return [
        *(started.exploration, head.position, started.project_id, state.started_at),
        *(not state.is_closed, None if state.ended else state.deadline, summary_of(state).model_dump_json()),
    ]
