"""Committed lifecycle events on their way to the stream. The log holds them; a row here says which are due."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from offshift_chassis import metrics, parking
from offshift_chassis.bus import Bus
from offshift_chassis.connection import DUPLICATE_WINDOW_SECONDS
from offshift_chassis.database import Cursor, Database
from offshift_chassis.tasks import every
from offshift_contracts import subjects
from offshift_contracts.message import Done
from offshift_contracts.operating import SendAgain
from offshift_contracts.problems import Refusal

_SCHEMA = """
CREATE TABLE outbox (
    id bigserial PRIMARY KEY, log text NOT NULL, position bigint NOT NULL, name text NOT NULL, relayed_at timestamptz
);
CREATE INDEX ON outbox (id) WHERE relayed_at IS NULL;
CREATE INDEX ON outbox (relayed_at)
"""
BATCH = 200
UNSENT = metrics.Level("offshift_outbox_events", "Committed events that the stream does not have yet")


class Outbox:
    def __init__(self, database: Database, bus: Bus) -> None:
        self._database, self._bus = database, bus
        self.wake = asyncio.Event()

    async def start(self) -> None:
        await self._database.migrate("outbox", [_SCHEMA])
        await self._bus.connection.declare(self._repeat_what_may_be_lost)
        # The pause only matters for rows that another replica committed before it died.
        self._bus.connection.tasks.spawn(every(5, self._relay, self.wake))
        self._bus.connection.tasks.spawn(every(3600, self._prune))
        self._bus.on(SendAgain, self._send_again, senders={"gateway"})
        metrics.read_at_scrape(f"{self._bus.name}_outbox", self._levels)

    @staticmethod
    def add(cursor: Cursor, events: Sequence[tuple[str, int, str]]) -> None:
        """Mark each log, position and event name as due, in the transaction that appends them."""
        cursor.execute(
            "INSERT INTO outbox (log, position, name) SELECT * FROM unnest(%b::text[], %b::bigint[], %b::text[])",
            [list(column) for column in zip(*events, strict=True)],
        )

    async def _relay(self) -> None:
        rows = await self._database.rows(
            "SELECT id, log, position, name,"
            " (SELECT state FROM events WHERE originator_id = log AND originator_version = position)"
            " FROM outbox WHERE relayed_at IS NULL ORDER BY id LIMIT %s",
            [BATCH],
        )
        if not rows:
            return
        sent = await asyncio.gather(
            *(
                self._bus.publish_event(
                    row["name"], row["log"], parking.event_id(row["log"], row["position"]), row["state"]
                )
                for row in rows
            ),
            return_exceptions=True,
        )
        relayed = [row["id"] for row, error in zip(rows, sent, strict=True) if error is None]
        await self._database.rows("UPDATE outbox SET relayed_at = now() WHERE id = ANY(%s::bigint[])", [relayed])
        if error := next(filter(None, sent), None):
            raise error
        if len(rows) == BATCH:
            self.wake.set()

    async def _repeat_what_may_be_lost(self) -> None:
        """JetStream acknowledges before it syncs, and may come back empty. It drops the repeats that it still has."""
        stream = await self._bus.connection.jetstream.stream_info(subjects.EVENT_STREAM)
        await self._database.rows(
            "UPDATE outbox SET relayed_at = NULL WHERE relayed_at < %s"
            " OR relayed_at > (SELECT max(relayed_at) FROM outbox) - make_interval(secs => %s)",
            [stream.created, DUPLICATE_WINDOW_SECONDS / 3],
        )
        self.wake.set()

    async def _send_again(self, request: SendAgain, sender: str) -> Done:
        parked = request.parked
        rows = await self._database.rows(
            "SELECT state FROM events WHERE originator_id = %s AND originator_version = %s"
            " AND split_part(topic, '.', 3) = %s",
            [parked.log, parked.position, parked.event],
        )
        if not rows:
            detail = f"the logs of the {self._bus.name} service hold no such event, so it can only be discarded"
            raise Refusal("not_in_log", detail, 409)
        await self._bus.publish_event(parked.event, parked.log, parking.id_to_send_again(parked), rows[0]["state"])
        return Done()

    async def _levels(self) -> AsyncIterator[metrics.Reading]:
        [row] = await self._database.rows("SELECT count(*) FROM outbox WHERE relayed_at IS NULL")
        yield UNSENT.at(row["count"], service=self._bus.name)

    async def _prune(self) -> None:
        await self._database.rows(
            "DELETE FROM outbox WHERE relayed_at < now() - make_interval(secs => %s)",
            [subjects.EVENT_RETENTION_SECONDS],
        )
