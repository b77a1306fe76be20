"""A service's append-only logs, one for each thing that it keeps, in `eventsourcing`'s table."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from eventsourcing.persistence import StoredEvent
from eventsourcing.postgres import PostgresAggregateRecorder
from psycopg.rows import DictRow

from offshift_chassis.audit import erasure
from offshift_chassis.audit.signing import KEY_FILE, Signer, head_statement
from offshift_chassis.database import Cursor, Database
from offshift_chassis.home import secret_path
from offshift_chassis.tasks import when_available
from offshift_contracts.envelope import Record

PAGE_RECORDS = 2000
PAGE_BYTES = 700_000

_APPEND_ONLY = """
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'the log is append-only'; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events EXECUTE FUNCTION refuse_change()
"""

_FIRST_EVENTS = "CREATE INDEX ON events (topic, originator_id) WHERE originator_version = 1"

# Only a log's latest head is kept, so the database holds no signature that would fit a shorter log.
_HEADS = """
CREATE TABLE heads (
    log text PRIMARY KEY, position bigint NOT NULL, hash text NOT NULL,
    unsigned bigint NOT NULL, signature text NOT NULL
) WITH (fillfactor = 50);
CREATE TABLE signer (one boolean PRIMARY KEY DEFAULT true CHECK (one), public_key text NOT NULL)
"""

_LIFECYCLE_EVENTS = """
CREATE INDEX ON events (originator_id, originator_version) WHERE topic NOT LIKE 'offshift.transcript.%'
"""

_APPEND = """
WITH signed AS (
    INSERT INTO heads SELECT * FROM unnest(%b::text[], %b::bigint[], %b::text[], %b::bigint[], %b::text[])
    ON CONFLICT (log) DO UPDATE SET (position, hash, unsigned, signature)
        = (excluded.position, excluded.hash, excluded.unsigned, excluded.signature)
)
INSERT INTO events SELECT * FROM unnest(%b::text[], %b::bigint[], %b::text[], %b::bytea[])
"""

_LIFECYCLE = """
SELECT state FROM events WHERE originator_id = %s AND topic NOT LIKE 'offshift.transcript.%%'
AND originator_version > %s ORDER BY originator_version LIMIT %s
"""

_OUTLINE = """
SELECT state FROM events WHERE originator_id = %(log)s AND originator_version = ANY(ARRAY(
    SELECT unnest(ARRAY[originator_version - 1, originator_version]) FROM events
    WHERE originator_id = %(log)s AND topic NOT LIKE 'offshift.transcript.%%' AND originator_version <= %(last)s
) || %(last)s::bigint) ORDER BY originator_version
"""

# The first record always fits, however long it is. Both ends of the range are named: with LIMIT, a planner that takes
# the log for a short one sorts all the rest of it for each page.
_PAGE = """
SELECT last, (SELECT coalesce(max(originator_version), 0) FROM events WHERE originator_id = %(log)s) AS end,
       ARRAY(SELECT state FROM events WHERE originator_id = %(log)s
             AND originator_version > %(after)s AND originator_version <= last ORDER BY originator_version) AS records
FROM (SELECT coalesce(max(originator_version), %(after)s) AS last
      FROM (SELECT originator_version,
                   sum(size) OVER (ORDER BY originator_version ROWS UNBOUNDED PRECEDING) - size AS bytes_before
            FROM (SELECT originator_version, octet_length(state) AS size FROM events
                  WHERE originator_id = %(log)s AND originator_version > %(after)s
                  AND originator_version < %(records)s + (
                      SELECT min(originator_version) FROM events
                      WHERE originator_id = %(log)s AND originator_version > %(after)s)
                  ORDER BY originator_version) sizes) sums
      WHERE bytes_before < %(bytes)s) page
"""

_UNWRITTEN = """
SELECT asked FROM unnest(%b::text[]) asked
WHERE (SELECT max(originator_version) FROM events WHERE originator_id = asked) IS NULL
  AND (SELECT position FROM heads WHERE log = asked) IS NULL
"""


class NewHead(NamedTuple):
    log: str
    position: int
    hash: str
    unsigned: int
    signature: str


class WrongAuditKey(ValueError):
    def __init__(self) -> None:
        super().__init__(
            f"OFFSHIFT_AUDIT_KEY, or else {secret_path(KEY_FILE)}, is not the key that this database's logs are signed"
            " with; copy it from another replica, or restore it from a backup"
        )


def _page(cursor: Cursor, log_id: str, after: int) -> DictRow:
    arguments = {"log": log_id, "after": after, "records": PAGE_RECORDS, "bytes": PAGE_BYTES}
    [row] = cursor.execute(_PAGE, arguments, binary=True).fetchall()
    return row


def read_page(cursor: Cursor, log_id: str, after: int) -> tuple[bytes, int, int]:
    """Some records from `after` + 1 on, one a line, the position of the last of them, and that of the log's last."""
    row = _page(cursor, log_id, after)
    return b"\n".join(row["records"]), row["last"], row["end"]


class Recorder(PostgresAggregateRecorder):
    """The aggregate recorder takes no table lock, so replicas append side by side; the primary key settles races."""

    def create_in(self, cursor: Cursor) -> None:
        self._create_table(cursor)

    def append(self, cursor: Cursor, events: Sequence[StoredEvent], heads: Sequence[NewHead]) -> None:
        """Like `insert_events`, but in the caller's transaction, and as binary arrays, which need no quoting."""
        cursor.execute(
            _APPEND,
            [
                *([head[column] for head in heads] for column in range(len(NewHead._fields))),
                [event.originator_id for event in events],
                [event.originator_version for event in events],
                [event.topic for event in events],
                [event.state for event in events],
            ],
        )

    def records(self, log_id: str, after: int = 0) -> Iterator[Record]:
        while True:
            with self.datastore.cursor() as cursor:
                page = _page(cursor, log_id, after)
            yield from map(Record.model_validate_json, page["records"])
            if (after := page["last"]) >= page["end"]:
                return

    def outline(self, cursor: Cursor, log_id: str, last: int) -> list[Record]:
        """The records up to `last`, with only the last of each run of transcript, which gives the same state."""
        rows = cursor.execute(_OUTLINE, {"log": log_id, "last": last}, binary=True)
        return [Record.model_validate_json(row["state"]) for row in rows]

    def unwritten(self, cursor: Cursor, log_ids: Collection[str]) -> list[str]:
        """Those with no record, and no signed head that tells of one."""
        return [row["asked"] for row in cursor.execute(_UNWRITTEN, [list(log_ids)])]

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
        steps = (recorder.create_in, _APPEND_ONLY, _FIRST_EVENTS, _HEADS, _LIFECYCLE_EVENTS, erasure.create_function)
        await database.migrate("log", steps)
        return cls(database, recorder)

    @cached_property
    def signer(self) -> Signer:
        return Signer.kept()

    async def check_signer(self) -> None:
        """A replica with another key would spoil every head that it signed."""

        def keys(cursor: Cursor) -> list[str]:
            cursor.execute("INSERT INTO signer VALUES (true, %s) ON CONFLICT DO NOTHING", [self.signer.public_key])
            return [row["public_key"] for row in cursor.execute("SELECT public_key FROM signer")]

        if await when_available(lambda: self.database.transact(keys)) != [self.signer.public_key]:
            raise WrongAuditKey

    def sign(self, log_id: str, position: int, last_hash: bytes, unsigned: int) -> NewHead:
        statement = head_statement(self.database.schema, log_id, position, last_hash, unsigned)
        return NewHead(log_id, position, last_hash.decode(), unsigned, self.signer.sign(statement))

    @staticmethod
    def signed_head(cursor: Cursor, log_id: str) -> DictRow | None:
        return cursor.execute(
            "SELECT position, hash, unsigned, signature FROM heads WHERE log = %s", [log_id]
        ).fetchone()

    def unsigned(self, log_id: str, position: int, last_hash: bytes) -> int | None:
        """Blocking: for how many first records of a log that ends so nothing has signed. None if another end is signed.

        A log with no head may be older than signing, or have lost its head to someone who changed it. Both stay marked.
        """
        with self.database.datastore.cursor() as cursor:
            head = self.signed_head(cursor, log_id)
        if head is None:
            return position
        statement = head_statement(self.database.schema, log_id, position, last_hash, head["unsigned"])
        return int(head["unsigned"]) if self.signer.trust.accepts(statement, head["signature"]) else None

    async def lifecycle(self, log_id: str, after: int = 0, limit: int | None = None) -> list[bytes]:
        """The records that are not transcript."""
        return [row["state"] for row in await self.database.rows(_LIFECYCLE, [log_id, after, limit])]

    async def page(self, log_id: str, after: int) -> tuple[bytes, int]:
        """Some records from `after` + 1 on, one a line, and the position of the log's last."""

        def read() -> tuple[bytes, int, int]:
            with self.database.datastore.cursor() as cursor:
                return read_page(cursor, log_id, after)

        lines, _, end = await self.database.call(read)
        return lines, end
