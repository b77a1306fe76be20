"""A service's append-only logs, one for each thing that it keeps, in `eventsourcing`'s table."""

from collections.abc import Iterator, Sequence

from eventsourcing.persistence import StoredEvent
from eventsourcing.postgres import PostgresAggregateRecorder

from offshift_chassis.database import Cursor, Database
from offshift_chassis.tasks import when_available
from offshift_contracts.envelope import Record

PAGE_RECORDS = 2000
PAGE_BYTES = 700_000

_APPEND_ONLY = """
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'the log is append-only'; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events EXECUTE FUNCTION refuse_change()
"""

_FIRST_EVENTS = "CREATE INDEX ON events (topic, originator_id) WHERE originator_version = 1"

# The first record always fits, however long it is.
_PAGE = """
SELECT coalesce(string_agg(state, '\\x0a' ORDER BY originator_version), '') AS lines,
       (SELECT coalesce(max(originator_version), 0) FROM events WHERE originator_id = %(log)s) AS last
FROM (SELECT state, originator_version,
             sum(octet_length(state)) OVER (ORDER BY originator_version) - octet_length(state) AS bytes_before
      FROM events WHERE originator_id = %(log)s AND originator_version > %(after)s
      ORDER BY originator_version LIMIT %(records)s) page
WHERE bytes_before < %(bytes)s
"""


class Recorder(PostgresAggregateRecorder):
    """The aggregate recorder takes no table lock, so replicas append side by side; the primary key settles races."""

    def create_in(self, cursor: Cursor) -> None:
        self._create_table(cursor)

    def append(self, cursor: Cursor, events: Sequence[StoredEvent]) -> None:
        """Like `insert_events`, but in the caller's transaction, and as binary arrays, which need no quoting."""
        cursor.execute(
            "INSERT INTO events SELECT * FROM unnest(%b::text[], %b::bigint[], %b::text[], %b::bytea[])",
            [
                [event.originator_id for event in events],
                [event.originator_version for event in events],
                [event.topic for event in events],
                [event.state for event in events],
            ],
        )

    def records(self, log_id: str, after: int = 0) -> Iterator[Record]:
        while True:
            page = self.select_events(log_id, gt=after, limit=PAGE_RECORDS)
            yield from (Record.model_validate_json(event.state) for event in page)
            if len(page) < PAGE_RECORDS:
                return
            after = page[-1].originator_version

    def ends(self, cursor: Cursor, log_ids: Sequence[str]) -> dict[str, int]:
        rows = cursor.execute(
            "SELECT log, (SELECT coalesce(max(originator_version), 0) FROM events WHERE originator_id = log) AS last"
            " FROM unnest(%s::text[]) log",
            [list(log_ids)],
        )
        return {row["log"]: row["last"] for row in rows}


class Logs:
    def __init__(self, database: Database, recorder: Recorder) -> None:
        self.database, self.recorder = database, recorder

    @classmethod
    async def open(cls, database: Database) -> "Logs":
        recorder = await when_available(
            lambda: database.call(lambda: Recorder(database.datastore, events_table_name="events"))
        )
        await database.migrate("log", [recorder.create_in, _APPEND_ONLY, _FIRST_EVENTS])
        return cls(database, recorder)

    async def page(self, log_id: str, after: int) -> tuple[bytes, int]:
        """Some records from `after` + 1 on, one a line, and the position of the log's last."""
        limits = {"records": PAGE_RECORDS, "bytes": PAGE_BYTES}
        [row] = await self.database.rows(_PAGE, {"log": log_id, "after": after, **limits})
        return row["lines"], row["last"]
