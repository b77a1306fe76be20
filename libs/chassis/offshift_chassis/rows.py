"""A store with a view: a table with one row for each of its logs, written in the same commit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, LiteralString, NamedTuple

from psycopg.abc import Params

from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.store import Change, Head, S, Store
from offshift_chassis.tasks import when_available
from offshift_contracts.message import Event, Stamp


class Table(NamedTuple, Generic[S]):
    """A log's name is `prefix` and its row's `id`. `upsert` takes `row`, and must keep a row that is newer."""

    name: LiteralString
    prefix: str
    schema: LiteralString
    upsert: LiteralString
    row: Callable[[Head[S]], Params]


class StoreWithRows(Store[S]):
    def __init__(
        self, logs: Logs, outbox: Outbox, bus: Bus, initial: S, evolve: Callable[[S, Event, Stamp], S], table: Table[S]
    ) -> None:
        super().__init__(logs, outbox, bus, initial, evolve, self._write_rows)
        self._database, self._table = logs.database, table

    async def start(self) -> None:
        await self._database.ensure(self._table.schema)
        await super().start()
        await when_available(lambda: self._replay_rows(only_missing=True))

    async def rebuild(self) -> None:
        """In place, since what is under way needs its row."""
        await self.forget()
        await self._replay_rows(only_missing=False)

    async def _replay_rows(self, *, only_missing: bool) -> None:
        found = await self._database.rows(
            "SELECT originator_id FROM events WHERE originator_version = 1 AND starts_with(originator_id, %(prefix)s)"
            f" AND NOT (%(only_missing)s AND EXISTS (SELECT FROM {self._table.name}"
            " WHERE id = substr(originator_id, length(%(prefix)s) + 1)))",
            {"prefix": self._table.prefix, "only_missing": only_missing},
        )
        for each in found:
            head = await self._database.call(partial(self.replay, each["originator_id"]))
            await self._database.rows(self._table.upsert, self._table.row(head))

    def _write_rows(self, cursor: Cursor, changes: Sequence[Change[S]]) -> None:
        for change in changes:
            cursor.execute(self._table.upsert, self._table.row(change.after))
