"""Filling a stack's database in bulk, with what would take minutes through the API."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from eventsourcing.persistence import StoredEvent

from offshift_chassis import chain
from offshift_chassis.audit.signing import KEY_FILE, Signer
from offshift_chassis.database import Database
from offshift_chassis.log import Logs, Recorder
from offshift_chassis.store import fold
from offshift_contracts.message import Stamp
from offshift_contracts.transcript import ToolCall
from offshift_sessions.core.evolve import evolve
from offshift_sessions.core.state import Session
from tests.harness import Stack

BATCH = 10_000
_COPIES = "SELECT number, left(md5(number::text), 16) AS copy FROM generate_series(%(first)s::int, %(last)s) number"
_COPY_LOGS = f"""
INSERT INTO events
SELECT copy, originator_version, topic, convert_to(replace(convert_from(state, 'UTF8'), %(id)s, copy), 'UTF8')
FROM ({_COPIES}) copies, events WHERE originator_id = %(id)s
"""
_COPY_ROWS = f"""
INSERT INTO sessions SELECT made.* FROM ({_COPIES}) copies, sessions, jsonb_populate_record(NULL::sessions,
    replace(to_jsonb(sessions)::text, %(id)s, copy)::jsonb
    || jsonb_build_object('started_at', started_at - make_interval(mins => number))) made
WHERE sessions.id = %(id)s
"""


@contextmanager
def _logs_of(stack: Stack) -> Iterator[Logs]:
    with closing(Database(stack.database_url, "sessions")) as database:
        logs = Logs(database, Recorder(database.datastore, events_table_name="events"))
        logs.signer = Signer((stack.home / "keys" / KEY_FILE).read_text().strip())
        yield logs


def copy_session(stack: Stack, session: str, first: int, last: int) -> list[str]:
    """Older and older copies of an ended session, and their ids. Their hashes do not fit, so they are only to read."""
    values = {"id": session, "first": first, "last": last}
    with _logs_of(stack) as logs, logs.database.datastore.transaction(commit=True) as cursor:
        cursor.execute(_COPY_LOGS, values)
        cursor.execute(_COPY_ROWS, values)
        return [row["copy"] for row in cursor.execute(_COPIES, values)]


def add_tool_calls(stack: Stack, session: str, count: int) -> None:
    """Chained, signed and with a snapshot, as the store would leave them."""
    given = {"command": "grep --line-number 'def handler' src/components/section/module.py"}
    calls = [ToolCall(call=f"call-{number}", tool="search", title="Search", input=given) for number in range(BATCH)]
    with _logs_of(stack) as logs, logs.database.datastore.transaction(commit=True) as cursor:
        state, position, last_hash = Session(), 0, chain.GENESIS
        for record in logs.recorder.records(session):
            state, position, last_hash = fold(evolve, state, record), record.position, record.hash.encode()
        for done in range(0, count, BATCH):
            stamp = Stamp(datetime.now(UTC), "benchmark", "filling")
            records, last_hash = chain.link("/sessions", session, position, last_hash, stamp, calls[: count - done])
            stored = [
                StoredEvent(session, at, ToolCall.message_type, it) for at, it in enumerate(records, position + 1)
            ]
            position += len(records)
            logs.recorder.append(cursor, stored, [logs.sign(session, position, last_hash, 0)])
        snapshot = [session, position, last_hash, state.model_dump_json().encode()]
        cursor.execute("INSERT INTO snapshots VALUES (%s, %s, %b, %b)", snapshot)
