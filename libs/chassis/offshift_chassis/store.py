"""State that is rebuilt from logs and changed by pure decisions. All that is waiting shares one commit."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Generic, NamedTuple, NoReturn, TypeVar

import structlog
from eventsourcing.persistence import IntegrityError, StoredEvent
from pydantic import ValidationError

from offshift_chassis import chain, metrics
from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_contracts.audit import ContentErased
from offshift_contracts.envelope import Record
from offshift_contracts.message import Event, Model, Stamp
from offshift_contracts.problems import Unavailable
from offshift_contracts.transcript import TranscriptEvent

S = TypeVar("S", bound=Model)

SNAPSHOT_EVERY = 500
CACHED_LOGS = 2000
_SNAPSHOTS = "CREATE TABLE IF NOT EXISTS snapshots (log text PRIMARY KEY, position bigint, hash bytea, state bytea)"


@dataclass(frozen=True)
class Head(Generic[S]):
    """A log's state, as of `position`."""

    state: S
    position: int = 0
    hash: bytes = chain.GENESIS
    snapshot_at: int = 0
    unsigned: int | None = 0
    """See `Logs.unsigned`. With None nothing more is signed, as that would vouch for what was changed."""


@dataclass
class Change(Generic[S]):
    """What one commit adds to one log."""

    log: str
    before: Head[S]
    after: Head[S]
    events: list[Event] = field(default_factory=list)
    records: list[bytes] = field(default_factory=list)

    @property
    def announced(self) -> list[tuple[str, int, str]]:
        numbered = enumerate(self.events, self.before.position + 1)
        return [(self.log, at, event.message_name) for at, event in numbered if not isinstance(event, TranscriptEvent)]


def fold(evolve: Callable[[S, Event, Stamp], S], state: S, record: Record) -> S:
    event = record.read()
    if not isinstance(event, Event):
        raise LookupError(f"{record.subject} holds {record.type} at {record.position}, which a newer offshift wrote")
    return evolve(state, event, Stamp(record.time, record.actor, record.cause))


class _Waiting(NamedTuple, Generic[S]):
    log: str
    decide: Callable[[S, datetime], Sequence[Event]]
    actor: str
    cause: str
    done: asyncio.Future[Head[S]]

    def settle(self, result: Head[S] | Exception) -> None:
        if self.done.cancelled():
            return
        if isinstance(result, Exception):
            self.done.set_exception(result)
        else:
            self.done.set_result(result)


class Store(Generic[S]):
    """`project` updates views inside the commit, for logs with new lifecycle events. `committed` is told after it."""

    def __init__(
        self,
        logs: Logs,
        outbox: Outbox,
        bus: Bus,
        initial: S,
        evolve: Callable[[S, Event, Stamp], S],
        project: Callable[[Cursor, Sequence[Change[S]]], None] = lambda cursor, changes: None,
        committed: Callable[[Change[S]], None] = lambda change: None,
    ) -> None:
        self._logs, self._outbox, self._bus = logs, outbox, bus
        self._initial, self._evolve, self._project, self._committed = initial, evolve, project, committed
        self._cache: OrderedDict[str, Head[S]] = OrderedDict()
        self._cache_is_void = False
        self._waiting: list[_Waiting[S]] = []
        self._wake = asyncio.Event()

    async def start(self) -> None:
        await self._logs.check_signer()
        await self._logs.database.ensure(_SNAPSHOTS)
        self._bus.connection.tasks.spawn(self._commit_for_ever())

    async def execute(
        self, log: str, decide: Callable[[S, datetime], Sequence[Event]], *, actor: str, cause: str
    ) -> Head[S]:
        """Append what `decide` returns, or raise what it raises. It may be called again, on a newer state."""
        done: asyncio.Future[Head[S]] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(log, decide, actor, cause, done))
        self._wake.set()
        return await done

    async def read(self, log: str) -> Head[S]:
        return await self.execute(log, lambda state, now: (), actor="", cause="")

    async def forget(self) -> None:
        """Drop the snapshots and the cache, so that each state is next built from its log's start."""
        await self._logs.database.rows("DELETE FROM snapshots")
        self._cache_is_void = True

    def replay(self, log: str, head: Head[S] | None = None) -> Head[S]:
        """Blocking: fold the log's records after `head`, or all of them."""
        head = head or Head(self._initial)
        state, record, is_erased = head.state, None, False
        for record in self._logs.recorder.records(log, head.position):
            state = fold(self._evolve, state, record)
            is_erased |= record.type == ContentErased.message_type
        if record and is_erased:
            # What was folded before the erasure may still hold what it took.
            with self._logs.database.datastore.cursor() as cursor:
                state = self.state_at(cursor, log, record.position)
        return Head(state, record.position, record.hash.encode(), head.snapshot_at) if record else head

    def state_at(self, cursor: Cursor, log: str, position: int) -> S:
        """Blocking, for a time that grows with the lifecycle events alone."""
        state = self._initial
        for record in self._logs.recorder.outline(cursor, log, position):
            state = fold(self._evolve, state, record)
        return state

    def _replay_to_append(self, log: str, start: Head[S] | None) -> Head[S]:
        """If another replica appends meanwhile, the signed head differs, but then so does the position to append at."""
        head = self.replay(log, start)
        return replace(head, unsigned=self._logs.unsigned(log, head.position, head.hash))

    async def _commit_for_ever(self) -> NoReturn:
        while True:
            await self._wake.wait()
            self._wake.clear()
            batch, self._waiting = self._waiting, []
            await self._commit_and_tell(batch)

    async def _commit_and_tell(self, batch: Sequence[_Waiting[S]]) -> None:
        results: Sequence[Head[S] | Exception]
        try:
            results, changes = await self._logs.database.call(lambda: self._commit(batch))
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, Unavailable):
                # One log's fault must not fail those that only share its commit.
                for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
                    await self._commit_and_tell(half)
                return
            results, changes = [error] * len(batch), []
        # Watchers first: they wait for nothing else.
        for change in changes:
            self._bus.connection.tasks.spawn(self._bus.publish_feed(change.log, change.records))
        for waiting, result in zip(batch, results, strict=True):
            waiting.settle(result)
        for change in changes:
            if change.announced:
                self._outbox.wake.set()
                self._committed(change)

    def _commit(self, batch: Sequence[_Waiting[S]]) -> tuple[list[Head[S] | Exception], list[Change[S]]]:
        """Decide on cached state, and again on fresh state if another replica turns out to have appended."""
        if self._cache_is_void:
            self._cache_is_void = False
            self._cache.clear()
        self._load_new({waiting.log for waiting in batch if waiting.log not in self._cache})
        while True:
            changes: dict[str, Change[S]] = {}
            results = [self._decide(waiting, changes) for waiting in batch]
            written = [change for change in changes.values() if change.events]
            # A write proves that its state was current. A refusal or a read has to ask.
            if self._catch_up([log for log, change in changes.items() if not change.events]):
                continue
            try:
                self._write(written)
            except IntegrityError:
                if self._catch_up([change.log for change in written]):
                    continue
                raise
            for change in written:
                self._cache[change.log] = change.after
            while len(self._cache) > CACHED_LOGS:
                self._cache.popitem(last=False)
            return results, written

    def _decide(self, waiting: _Waiting[S], changes: dict[str, Change[S]]) -> Head[S] | Exception:
        if waiting.log not in changes:
            head = self._load(waiting.log)
            changes[waiting.log] = Change(waiting.log, head, head)
        change = changes[waiting.log]
        head, stamp = change.after, Stamp(datetime.now(UTC), waiting.actor, waiting.cause)
        try:
            state, events = head.state, waiting.decide(head.state, stamp.time)
            if not events:
                return head
            for event in events:
                state = self._evolve(state, event, stamp)
            records, last_hash = chain.link(f"/{self._bus.name}", waiting.log, head.position, head.hash, stamp, events)
        except Exception as error:
            return error
        change.events += events
        change.records += records
        change.after = Head(state, head.position + len(events), last_hash, head.snapshot_at, head.unsigned)
        return change.after

    def _load_new(self, logs: Collection[str]) -> None:
        """One query for all that have never been written, where loading each would take three."""
        if logs:
            with self._logs.database.datastore.cursor() as cursor:
                self._cache.update(dict.fromkeys(self._logs.recorder.unwritten(cursor, logs), Head(self._initial)))

    def _load(self, log: str) -> Head[S]:
        if log not in self._cache:
            with self._logs.database.datastore.cursor() as cursor:
                row = cursor.execute("SELECT * FROM snapshots WHERE log = %s", [log], binary=True).fetchone()
            snapshot = None
            # A snapshot is only a short cut, so one that cannot be read is passed over.
            with suppress(ValidationError):
                if row:
                    state = type(self._initial).model_validate_json(row["state"])
                    snapshot = Head(state, row["position"], row["hash"], row["position"])
            self._cache[log] = self._replay_to_append(log, snapshot)
        self._cache.move_to_end(log)
        return self._cache[log]

    def _catch_up(self, logs: Sequence[str]) -> bool:
        """Bring the cached states of these logs up to date, and say whether any was behind."""
        if not logs:
            return False
        with self._logs.database.datastore.cursor() as cursor:
            ends = self._logs.recorder.ends(cursor, logs)
        behind = [log for log in logs if ends[log] != self._cache[log].position]
        for log in behind:
            head = self._cache.pop(log)
            if 0 < ends[log] - head.position < SNAPSHOT_EVERY:
                self._cache[log] = self._replay_to_append(log, head)
        return bool(behind)

    def _write(self, changes: Sequence[Change[S]]) -> None:
        if not changes:
            return
        # In one order everywhere, so that two replicas cannot deadlock.
        changes = sorted(changes, key=lambda change: change.log)
        stored = [
            StoredEvent(change.log, position, event.message_type, record)
            for change in changes
            for position, (event, record) in enumerate(
                zip(change.events, change.records, strict=True), change.before.position + 1
            )
        ]
        heads = [
            self._logs.sign(change.log, change.after.position, change.after.hash, change.after.unsigned)
            for change in changes
            if change.after.unsigned is not None
        ]
        announcing = [change for change in changes if change.announced]
        with self._logs.database.datastore.cursor() as cursor:
            # Transcript alone is one statement, which saves two round trips.
            with cursor.connection.transaction() if announcing else nullcontext():
                self._logs.recorder.append(cursor, stored, heads)
                for change in announcing:
                    self._erase(cursor, change)
                if announcing:
                    self._outbox.add(cursor, [entry for change in announcing for entry in change.announced])
                    self._project(cursor, announcing)
            for change in changes:
                if change.after.unsigned is None:
                    structlog.get_logger().error("log_differs_from_its_signed_head", log=change.log)
                if change.after.position - change.after.snapshot_at >= SNAPSHOT_EVERY:
                    change.after = self._snapshot(cursor, change.log, change.after)
        metrics.APPENDED.labels(self._bus.name).inc(len(stored))
        metrics.COMMITS.labels(self._bus.name).inc()

    def _erase(self, cursor: Cursor, change: Change[S]) -> None:
        """Carry out the erasures that the change records, and build its state anew from what is left."""
        numbered = enumerate(change.events, change.before.position + 1)
        if erasures := [position for position, event in numbered if isinstance(event, ContentErased)]:
            cursor.execute("SELECT erase_content(%s, at) FROM unnest(%s::bigint[]) at", [change.log, erasures])
            state = self.state_at(cursor, change.log, change.after.position)
            change.after = self._snapshot(cursor, change.log, replace(change.after, state=state))

    @staticmethod
    def _snapshot(cursor: Cursor, log: str, head: Head[S]) -> Head[S]:
        cursor.execute(
            "INSERT INTO snapshots VALUES (%s, %s, %b, %b) ON CONFLICT (log) DO UPDATE"
            " SET (position, hash, state) = (excluded.position, excluded.hash, excluded.state)"
            # A slow replica must not bring back what has been erased since.
            " WHERE snapshots.position <= excluded.position",
            [log, head.position, head.hash, head.state.model_dump_json().encode()],
        )
        return replace(head, snapshot_at=head.position)
