"""A service's connection to NATS, and the stream and buckets that it needs there."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import cached_property, partial
from typing import Any, TypeVar

import nats.errors
import structlog
from faststream.nats import NatsBroker
from faststream.security import BaseSecurity
from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.api import StreamConfig
from nats.js.errors import APIError, NotFoundError
from nats.js.object_store import ObjectStore

from offshift_chassis.tasks import Tasks, every, when_available
from offshift_contracts import subjects
from offshift_contracts.problems import Refusal, Unavailable

log = structlog.get_logger()
T = TypeVar("T")

# Longer than JetStream's two minutes between syncs, after which the outbox repeats what may have been lost.
DUPLICATE_WINDOW_SECONDS = 900
OBJECT_SECONDS = 10
STORAGE_CHECK_SECONDS = 15
COPIES_ON_A_CLUSTER = 3
_NOT_A_CLUSTER = 10074


class ObjectMissing(Refusal):
    CODE = "object_missing"

    def __init__(self, name: str) -> None:
        super().__init__(self.CODE, f"the object store does not hold {name}", 404)


@asynccontextmanager
async def reaching_nats(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except (nats.errors.Error, OSError) as error:
        raise Unavailable(f"NATS did not answer ({str(error) or 'timed out'})") from error


@asynccontextmanager
async def trying_nats(seconds: float) -> AsyncIterator[None]:
    """For a step that nothing depends on: if NATS does not answer, it is left undone."""
    with suppress(Unavailable):
        async with reaching_nats(seconds):
            yield


async def _replicated(create: Callable[..., Awaitable[T]], copies_parameter: str) -> T:
    try:
        return await create(**{copies_parameter: COPIES_ON_A_CLUSTER})
    except APIError as error:
        if error.err_code != _NOT_A_CLUSTER:
            raise
    return await create()


async def _undecoded(message: Any) -> Any:
    return message


class Connection:
    def __init__(self, url: str, name: str, tasks: Tasks, *, authority: str = "", host: str = "") -> None:
        self.tasks = tasks
        self.sender = subjects.host_sender(host) if host and name == "sandboxes" else name
        """The second word of every subject that it sends on."""
        self.broker = NatsBroker(
            url.split(","),
            name=name,
            inbox_prefix=subjects.inbox(self.sender),
            security=BaseSecurity(ssl.create_default_context(cadata=authority)) if authority else None,
            decoder=_undecoded,
            apply_types=False,
            logger=None,
            graceful_timeout=None,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.1,  # type: ignore[arg-type]
            ping_interval=10,
            error_cb=self._note_error,
            reconnected_cb=self._reconnected,
        )
        self._declarations: list[Callable[[], Awaitable[object]]] = []
        self._buckets: dict[str, ObjectStore] = {}
        self._last_error = ""
        self._streams_made: list[datetime | None] = []

    @cached_property
    def client(self) -> Client:
        """For requests and feeds, where FastStream's layers would cost more than all the rest."""
        return self.broker.connection

    @cached_property
    def jetstream(self) -> JetStreamContext:
        return self.client.jetstream(timeout=2)

    @property
    def is_up(self) -> bool:
        return self.client.is_connected

    @property
    def is_cluster(self) -> bool:
        return len(self.client.servers) > 1

    async def open(self) -> None:
        await self.broker.start()
        await self.declare(self._declare_storage)
        self.tasks.spawn(every(STORAGE_CHECK_SECONDS, self._notice_lost_streams))

    async def close(self) -> None:
        # Draining would wait for a server that may be gone, and every sender repeats what was not answered.
        for subscriber in self.broker.subscribers:
            async with trying_nats(1):
                await subscriber.stop()
        async with trying_nats(1):
            await self.client.close()

    async def declare(self, declaration: Callable[[], Awaitable[object]]) -> None:
        """Run this now and after every reconnection, since the server may have come back without its data."""
        self._declarations.append(declaration)
        await self.until_done(declaration)

    async def put_object(self, bucket: str, name: str, data: bytes) -> None:
        async with reaching_nats(OBJECT_SECONDS):
            await self._buckets[bucket].put(name, data)

    async def get_object(self, bucket: str, name: str) -> bytes:
        if bucket not in self._buckets:
            raise ObjectMissing(name)
        async with reaching_nats(OBJECT_SECONDS):
            try:
                return (await self._buckets[bucket].get(name)).data or b""
            except NotFoundError:
                raise ObjectMissing(name) from None

    async def until_done(self, step: Callable[[], Awaitable[object]]) -> None:
        async def attempt() -> None:
            async with reaching_nats(10):
                await step()

        await when_available(attempt)

    async def _declare_storage(self) -> None:
        """Create what is missing. What exists is left as it is: an operator may have tuned it."""
        try:
            await self.jetstream.stream_info(subjects.EVENT_STREAM)
        except NotFoundError:
            events = StreamConfig(
                name=subjects.EVENT_STREAM,
                subjects=[subjects.EVENT_SUBJECTS],
                max_age=subjects.EVENT_RETENTION_SECONDS,
                duplicate_window=DUPLICATE_WINDOW_SECONDS,
            )
            await _replicated(partial(self.jetstream.add_stream, events), "num_replicas")
        for bucket, seconds in subjects.BUCKETS.items():
            try:
                self._buckets[bucket] = await self.jetstream.object_store(bucket)
            except NotFoundError:
                create = partial(self.jetstream.create_object_store, bucket, ttl=seconds)
                self._buckets[bucket] = await _replicated(create, "replicas")
        self._streams_made = await self._when_streams_were_made()

    async def _when_streams_were_made(self) -> list[datetime | None]:
        names = (subjects.EVENT_STREAM, *(f"OBJ_{bucket}" for bucket in subjects.BUCKETS))
        return [(await self.jetstream.stream_info(name)).created for name in names]

    async def _notice_lost_streams(self) -> None:
        """A stream can be deleted with no break in the connection, and another service may have made it anew."""
        async with reaching_nats(10):
            with suppress(NotFoundError):
                if await self._when_streams_were_made() == self._streams_made:
                    return
        await self._declare_again()

    async def _declare_again(self) -> None:
        made = self._streams_made
        for declaration in self._declarations:
            await self.until_done(declaration)
        if self._streams_made != made and self.is_up:
            # The server drops a request for a missing consumer's events in silence. This has each one ask again.
            await self.client.force_reconnect()

    async def _reconnected(self) -> None:
        self._last_error = ""
        self.tasks.spawn(self._declare_again())

    async def _note_error(self, error: Exception) -> None:
        if repr(error) != self._last_error:
            self._last_error = repr(error)
            log.warning("nats_error", error=self._last_error)
