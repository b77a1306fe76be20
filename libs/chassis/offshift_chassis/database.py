"""A service's own schema in PostgreSQL. The driver blocks, so all work runs on worker threads."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, LiteralString, TypeVar, cast

from eventsourcing.persistence import InterfaceError, OperationalError, PersistenceError
from eventsourcing.postgres import PostgresDatastore
from psycopg import Cursor as PsycopgCursor
from psycopg.abc import Params
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow
from psycopg.sql import SQL, Identifier

from offshift_chassis.disk import with_likely_cause
from offshift_chassis.tasks import when_available
from offshift_contracts.problems import Unavailable

T = TypeVar("T")
Cursor = PsycopgCursor[DictRow]

CONNECTIONS = 4
# SQLSTATEs that the driver's classes put on the wrong side. A server is read-only in the middle of a failover.
_PAST_A_LIMIT, _IDLE_TOO_LONG, _READ_ONLY = "54", "25P03", "25006"
# Without these, a server whose machine has vanished holds each thread for hours.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}


class Database:
    def __init__(self, url: str, schema: str) -> None:
        self.schema = schema
        self.datastore = PostgresDatastore(
            *("",) * 5,
            schema=schema,
            originator_id_type="text",
            connect_timeout=2,
            max_overflow=CONNECTIONS - 1,
            # A frozen replica must not hold its locks against the others.
            idle_in_transaction_session_timeout=10,
        )
        pool = self.datastore.pool
        # The datastore takes five parts of an address, and the URL may have more, such as `sslmode`.
        arguments = cast(dict[str, Any], pool.kwargs)
        arguments |= dict.fromkeys(("dbname", "host", "port", "user", "password")) | _KEEPALIVES | conninfo_to_dict(url)
        options = f"{arguments.get('options', '')} -c search_path={schema}".strip()
        arguments |= {"options": options, "application_name": f"offshift-{schema}"}
        # The pool's pauses between attempts double until it gives up. Give up early: the next use tries afresh.
        pool.reconnect_timeout = 0.2
        self._threads = ThreadPoolExecutor(CONNECTIONS, thread_name_prefix=f"{schema}-database")

    async def call(self, work: Callable[[], T]) -> T:
        """Run blocking work that uses `datastore`. If it raises `Unavailable`, the work may or may not be done."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._guarded, work)

    async def transact(self, work: Callable[[Cursor], T]) -> T:
        def in_transaction() -> T:
            with self.datastore.transaction(commit=True) as cursor:
                return work(cursor)

        return await self.call(in_transaction)

    async def rows(self, statement: LiteralString, params: Params | None = None) -> list[DictRow]:
        """Run one statement in a transaction of its own."""

        def execute() -> list[DictRow]:
            with self.datastore.cursor() as cursor:
                cursor.execute(statement, params, binary=True)
                return cursor.fetchall() if cursor.description else []

        return await self.call(execute)

    async def migrate(self, part: str, steps: Sequence[LiteralString | Callable[[Cursor], None]]) -> None:
        """Wait for the server, then apply the steps that this part of the schema has not had. Only ever add steps."""

        def apply(cursor: Cursor) -> None:
            cursor.execute("CREATE TABLE IF NOT EXISTS migrations (part text, step int, PRIMARY KEY (part, step))")
            done = len(cursor.execute("SELECT step FROM migrations WHERE part = %s", [part]).fetchall())
            for number, step in enumerate(steps[done:], done + 1):
                _ = cursor.execute(step) if isinstance(step, str) else step(cursor)
                cursor.execute("INSERT INTO migrations VALUES (%s, %s)", [part, number])

        await self._change_schema(apply)

    async def ensure(self, statement: LiteralString) -> None:
        """Create a view's table if it is missing. A view needs no migrations: it is dropped and rebuilt."""
        await self._change_schema(lambda cursor: cursor.execute(statement))

    async def _change_schema(self, change: Callable[[Cursor], object]) -> None:
        def one_replica_at_a_time(cursor: Cursor) -> None:
            # By their full names: `provision` comes here too, and a service may define functions in its schema.
            cursor.execute("SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext(%s))", [self.schema])
            if not cursor.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [self.schema]).fetchone():
                cursor.execute(SQL("CREATE SCHEMA {}").format(Identifier(self.schema)))
            change(cursor)

        await when_available(lambda: self.transact(one_replica_at_a_time))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.datastore.pool.close(timeout=0.5)

    def _guarded(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except PersistenceError as error:
            if not _is_outage(error):
                raise
            first_line, _, _ = str(error).partition("\n")
            raise Unavailable(with_likely_cause(f"PostgreSQL is not available: {first_line}")) from error


def _is_outage(error: PersistenceError) -> bool:
    """Whether the same work may succeed later, as after a lost connection or a full disk."""
    state = getattr(error.__cause__, "sqlstate", None) or ""
    if isinstance(error, OperationalError | InterfaceError):
        return not state.startswith(_PAST_A_LIMIT)
    return state in (_IDLE_TOO_LONG, _READ_ONLY)
