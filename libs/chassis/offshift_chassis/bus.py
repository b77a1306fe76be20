"""How services talk: requests and replies, durable events, and live feeds."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, TypeVar, cast

import structlog
from cryptography.exceptions import InvalidTag
from nats.aio.msg import Msg
from nats.errors import NoRespondersError
from pydantic import ValidationError

from offshift_chassis import metrics
from offshift_chassis.connection import Connection, ObjectMissing, reaching_nats, trying_nats
from offshift_chassis.disk import with_likely_cause
from offshift_chassis.neighbours import Listener, Neighbour, Neighbours
from offshift_chassis.sealing import Seal
from offshift_chassis.tasks import when_available
from offshift_contracts import envelope, subjects
from offshift_contracts.hosts import VetHostRequest
from offshift_contracts.ids import new_id
from offshift_contracts.message import Reply, ReplyT, Request, Tagged
from offshift_contracts.problems import Refusal, Refused, Unavailable

log = structlog.get_logger()
RequestT = TypeVar("RequestT", bound=Request[Any])

# Under NATS's default payload limit of 1 MiB. A longer body goes through the object store.
INLINE_BYTES = 1_000_000
BODY_HEADER = "Offshift-Body"
# Every service can read and write there, so a body is sealed with a key that only its message carries.
KEY_HEADER = "Offshift-Body-Key"
# Which process sent a batch of a feed. Its own listeners have had it already.
ORIGIN_HEADER = "Offshift-Origin"


class Route(NamedTuple):
    handler: Callable[[Any, str], Awaitable[Reply]]
    senders: Collection[str] | None


def describe(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()[:5])


class Bus:
    def __init__(self, name: str, connection: Connection, neighbours: Neighbours | None = None) -> None:
        self.name, self.connection, self.sender = name, connection, connection.sender
        self._neighbours = neighbours or Neighbours()
        self._routes: dict[type, Route] = {}
        self.vet_host: Callable[[Request[Any], str], Awaitable[None]] = self._ask_sessions_to_vet
        """Sees each request of a host that has a bus user of its own, with the host's name, and may refuse it."""

    async def ask(
        self, request: Request[ReplyT], *, to: str | None = None, patience: float | None = 15, timeout: float = 2
    ) -> ReplyT:
        """The reply, or its `Refusal`. Asks again after `timeout` seconds of silence, and then waits twice as long.

        After `patience` seconds it raises `Unavailable`; with None it never gives up.
        """
        receiver = to or request.topic
        encoded = envelope.encode(request, self.name)
        subject, neighbour = subjects.request(self.sender, receiver), self._neighbours.free(receiver)
        longest = timeout * 4

        async def attempt() -> ReplyT:
            nonlocal timeout, neighbour
            # A repeat goes through NATS, so that another replica can answer what this process cannot.
            first, neighbour = neighbour, None
            body, headers = (encoded, {}) if first else await self._pack(encoded)
            try:
                async with reaching_nats(timeout if first else timeout + 1):
                    if first:
                        answer: bytes | Msg = await first.take(subject, body)
                    else:
                        answer = await self.connection.client.request(subject, body, timeout, headers=headers)
            except Unavailable as error:
                if not isinstance(error.__cause__, NoRespondersError):
                    timeout = min(timeout * 2, longest)
                raise Unavailable(with_likely_cause(f"the {receiver} service is not answering")) from None
            return cast(ReplyT, _read_reply(await self._body_of(answer)))

        return await when_available(attempt, patience)

    async def tell(self, request: Request[Any], *, to: str) -> None:
        """Send a hint once, without waiting. It may be lost."""
        subject, body = subjects.request(self.sender, to), envelope.encode(request, self.name)
        if neighbour := self._neighbours.free(to):
            neighbour.take(subject, body)
        else:
            with suppress(Unavailable):
                await self._send(body, subject)

    def on(
        self,
        request_type: type[RequestT],
        handler: Callable[[RequestT, str], Awaitable[Reply]],
        *,
        senders: Collection[str] | None = None,
    ) -> None:
        """Once `serve` is called, `handler` gets each such request and its sender, if that is among `senders`."""
        self._routes[request_type] = Route(handler, senders)

    async def serve(self, receiver: str | None = None) -> None:
        """Answer requests, each in its own task. Replicas share them."""

        async def reply_to(message: Msg) -> None:
            reply = await self._answer(message.subject, message)
            # Any other subject would let the asker send under this service's name.
            if message.reply.startswith(subjects.INBOXES):
                with suppress(Unavailable):
                    await self._send(reply, message.reply)

        async def receive(message: Msg) -> None:
            if _came_by_its_subject(message):
                self.connection.tasks.spawn(reply_to(message))

        receiver = receiver or self.name
        await self.connection.client.subscribe(subjects.request("*", receiver), receiver, receive)
        self._neighbours.receivers[receiver] = Neighbour(self.connection, self._answer)

    async def publish_event(self, name: str, log_id: str, event_id: str, record: bytes) -> None:
        """Return once the stream has the record."""
        body, headers = await self._pack(record, subjects.EVENT_BUCKET)
        subject, headers = subjects.event(self.sender, name, log_id), {**headers, "Nats-Msg-Id": event_id}
        async with reaching_nats(5):
            await self.connection.jetstream.publish(subject, body, stream=subjects.EVENT_STREAM, headers=headers)

    async def publish_feed(self, log_id: str, records: Sequence[bytes]) -> None:
        """Show new records to those who listen now. One who misses some reads them from the log."""
        subject = subjects.feed(self.sender, log_id)
        self._neighbours.show(subject, list(records))
        batches: list[list[bytes]] = [[]]
        size = 0
        for record in records:
            size += len(record) + 2
            if size > INLINE_BYTES and batches[-1]:
                batches.append([])
                size = len(record) + 2
            batches[-1].append(record)
        headers = {"Content-Type": envelope.BATCH_CONTENT_TYPE, ORIGIN_HEADER: self._neighbours.id}
        with suppress(Unavailable):
            for batch in batches:
                await self._send(b"[%b]" % b",\n".join(batch), subject, headers)

    @asynccontextmanager
    async def feed(self, sender: str, log_id: str, listener: Listener) -> AsyncIterator[None]:
        """Give `listener` each batch of neighbouring records. Batches may be lost, repeated or out of order."""

        async def receive(message: Msg) -> None:
            if _came_by_its_subject(message) and (message.headers or {}).get(ORIGIN_HEADER) != self._neighbours.id:
                with suppress(Unavailable):
                    listener((await self._body_of(message))[1:-1].split(b",\n"))

        subject = subjects.feed(sender, log_id)
        async with reaching_nats(5):
            subscription = await self.connection.client.subscribe(subject, cb=receive)
        try:
            with self._neighbours.listening(subject, listener):
                yield
        finally:
            async with trying_nats(5):
                await subscription.unsubscribe()

    async def unpack(self, message: Msg) -> bytes:
        headers = message.headers or {}
        if reference := headers.get(BODY_HEADER):
            bucket, _, name = reference.partition("/")
            sealed = await self.connection.get_object(bucket, name)
            try:
                return Seal(headers.get(KEY_HEADER, "")).open(sealed, name)
            except (InvalidTag, ValueError):
                raise ObjectMissing(name) from None
        return message.data

    async def _body_of(self, message: bytes | Msg) -> bytes:
        try:
            return message if isinstance(message, bytes) else await self.unpack(message)
        except ObjectMissing as error:
            raise Unavailable(error.detail) from None

    async def _pack(self, body: bytes, bucket: str = subjects.TRANSIT_BUCKET) -> tuple[bytes, dict[str, str]]:
        headers = {"Content-Type": envelope.CONTENT_TYPE}
        if len(body) <= INLINE_BYTES:
            return body, headers
        name, key = new_id(), secrets.token_hex(32)
        await self.connection.put_object(bucket, name, Seal(key).close(body, name))
        return b"", {**headers, BODY_HEADER: f"{bucket}/{name}", KEY_HEADER: key}

    async def _send(self, body: bytes, subject: str, more_headers: Mapping[str, str] = {}) -> None:
        body, headers = await self._pack(body)
        async with reaching_nats(2):
            await self.connection.client.publish(subject, body, headers={**headers, **more_headers})

    async def _answer(self, subject: str, message: bytes | Msg) -> bytes:
        try:
            reply = await self._dispatch(subject, await self._body_of(message))
        except Refusal as refusal:
            reply = Refused(code=refusal.code, detail=refusal.detail, status=refusal.status, fields=refusal.fields)
        except Exception:
            log.exception("request_failed", service=self.name)
            reply = Refused(code="internal_error", detail=f"the {self.name} service failed; see its log", status=500)
        return envelope.encode(reply, self.name)

    async def _dispatch(self, subject: str, body: bytes) -> Reply:
        sender = subjects.sender_of(subject)
        try:
            tagged = Tagged.model_validate_json(body)
            request = tagged.read()
        except ValidationError as error:
            raise Refusal("invalid_request", describe(error)) from None
        if session := getattr(request, "session", None):
            # Each request has a task, and so a context, of its own.
            structlog.contextvars.bind_contextvars(session=session)
        route = self._routes.get(type(request))
        if not isinstance(request, Request) or route is None:
            raise Refusal("unknown_request", f"the {self.name} service does not know {tagged.type}", 501)
        if route.senders is not None and sender not in route.senders:
            raise Refusal("forbidden", f"the {sender} service may not send {tagged.type}", 403)
        if host := subjects.host_of(subject):
            await self.vet_host(request, host)
        started = asyncio.get_running_loop().time()
        try:
            return await route.handler(request, sender)
        finally:
            seconds = asyncio.get_running_loop().time() - started
            metrics.REQUEST_SECONDS.labels(self.name, request.message_name).observe(seconds)

    async def _ask_sessions_to_vet(self, request: Request[Any], host: str) -> None:
        await self.ask(VetHostRequest(host=host, request=Tagged.of(request)))


def _came_by_its_subject(message: Msg) -> bool:
    """A reader of the object store can have its own bytes delivered anywhere, though under their stored subject."""
    return message.subject.startswith("offshift.")


def _read_reply(body: bytes) -> Reply:
    tagged = Tagged.model_validate_json(body)
    reply = tagged.read()
    if not isinstance(reply, Reply):
        raise Unavailable(f"the reply {tagged.type} is newer than this service")
    if isinstance(reply, Refused):
        if reply.code == Unavailable.CODE:
            raise Unavailable(reply.detail)
        raise Refusal(reply.code, reply.detail, reply.status, reply.fields)
    return reply
