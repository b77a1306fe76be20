"""A session's log over HTTP: live as server-sent events, or as it stands as JSON Lines. Records pass untouched."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from offshift_chassis.bus import Bus
from offshift_contracts.commands import LogPage, ReadLog
from offshift_contracts.ids import Id
from offshift_contracts.problems import Refusal
from offshift_gateway.entrance import bearer_token
from offshift_gateway.permits import Permit, RightsChanges
from offshift_gateway.watching import Watching, records_of

KEEP_ALIVE_SECONDS = 10
QUIET_CHECK_SECONDS = 60
After = Annotated[int, Query(ge=0, lt=2**62, description="Start after the event at this position.")]
LastEventId = Annotated[int | None, Header(ge=0, lt=2**62, description="Like `after`, and wins over it.")]


class JsonLines(StreamingResponse):
    media_type = "application/jsonl"


class StreamEnded(Exception):
    """Ends the other jobs of a stream that has no more pieces."""


class EventStream(StreamingResponse):
    """Writes each piece whole, with comments in between so that both sides can tell that the other is there.

    It ends with its pieces, or when the permit is refused: then the client that reconnects is told why.
    """

    media_type = "text/event-stream"

    def __init__(self, pieces: AsyncGenerator[bytes], permit: Permit, status_code: int = 200) -> None:
        super().__init__(pieces, status_code, {"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        self._pieces, self._permit = pieces, permit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(piece: bytes) -> None:
            await send({"type": "http.response.body", "body": piece, "more_body": True})

        async def write_events() -> None:
            async with aclosing(self._pieces):
                async for piece in self._pieces:
                    await self._permit.require()
                    await write(piece)
            raise StreamEnded

        async def keep_alive() -> None:
            while True:
                await asyncio.sleep(KEEP_ALIVE_SECONDS)
                await write(b": keep-alive\n\n")

        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        try:
            async with asyncio.TaskGroup() as group:
                jobs = (write_events(), keep_alive(), self._permit.require_for_ever(QUIET_CHECK_SECONDS))
                tasks = [group.create_task(job) for job in jobs]
                await self.listen_for_disconnect(receive)
                for task in tasks:
                    task.cancel()
        except* (Refusal, StreamEnded):
            await send({"type": "http.response.body", "body": b""})


def _as_events(records: list[bytes], after: int) -> bytes:
    return b"".join([b"id: %d\ndata: %b\n\n" % numbered for numbered in enumerate(records, after + 1)])


def log_routes(bus: Bus, watching: Watching) -> APIRouter:
    router = APIRouter(prefix="/sessions/{session}", tags=["events"])
    changes = RightsChanges(bus)

    async def events(read: ReadLog, first: LogPage) -> AsyncGenerator[bytes]:
        position = read.after
        async with aclosing(watching.pages(read, first, patience=None)) as pages:
            async for page in pages:
                records = records_of(page)
                yield _as_events(records, position)
                position += len(records)
        async with aclosing(watching.follow(read.but(after=position))) as batches:
            async for records in batches:
                yield _as_events(records, position)
                position += len(records)

    async def lines(read: ReadLog, page: LogPage) -> AsyncIterator[bytes]:
        async with aclosing(watching.pages(read, page)) as pages:
            async for each in pages:
                yield each.lines.encode() + b"\n"

    # Both routes read the first page before they answer, so that a refusal is a problem and not a broken stream.

    @router.get("/events", response_class=EventStream)
    async def stream_events(
        request: Request, session: Id, after: After = 0, last_event_id: LastEventId = None
    ) -> Response:
        """Each event once and in order: `id` is its position, `data` its record. The stream has no end."""
        read = ReadLog(person=request.user, session=session, after=after if last_event_id is None else last_event_id)
        permit = Permit(bus, changes, bearer_token(request.scope), read)
        return EventStream(events(read, await bus.ask(read)), permit)

    @router.get("/log", response_class=JsonLines)
    async def read_log(request: Request, session: Id, after: After = 0) -> Response:
        """The records so far, one a line."""
        read = ReadLog(person=request.user, session=session, after=after)
        return JsonLines(lines(read, await bus.ask(read)))

    return router
