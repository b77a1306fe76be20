"""A screenshot, video or PDF as an HTTP answer, whole or one range of it."""

import base64
import re
from collections.abc import AsyncIterator
from http import HTTPStatus

from fastapi import Response
from fastapi.responses import StreamingResponse

from offshift_chassis.bus import Bus
from offshift_contracts.browser import ArtifactPiece, ReadArtifact
from offshift_contracts.problems import Refusal
from offshift_gateway.problems import problem_response

MEDIA_TYPES = ("image/jpeg", "video/mp4", "application/pdf")
# A video is made when it is first read.
ENCODING_SECONDS = 300
_ONE_RANGE = re.compile(r"bytes=(?:(\d{1,15})-(\d{0,15})|-(\d{1,15}))")
_HEADERS = {"Accept-Ranges": "bytes", "X-Content-Type-Options": "nosniff", "Cache-Control": "private, no-cache"}


async def artifact_response(bus: Bus, person: str, artifact: str, wanted: str | None) -> Response:
    async def piece_at(offset: int) -> ArtifactPiece:
        return await bus.ask(ReadArtifact(person=person, artifact=artifact, offset=offset), patience=ENCODING_SECONDS)

    first = await piece_at(0)
    asked = _range_of(wanted or "", first.size)
    start, end = asked or (0, first.size)
    if start >= end:
        refusal = Refusal("invalid_range", f"it has {first.size} bytes", HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
        return problem_response(refusal, {"Content-Range": f"bytes */{first.size}"})

    async def pieces() -> AsyncIterator[bytes]:
        offset = start
        while offset < end:
            data = base64.b64decode((await piece_at(offset) if offset else first).data)[: end - offset]
            offset += len(data)
            yield data

    headers = _HEADERS | {"Content-Length": str(end - start)}
    if asked:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{first.size}"
    return StreamingResponse(
        pieces(), HTTPStatus.PARTIAL_CONTENT if asked else HTTPStatus.OK, headers, first.media_type
    )


def _range_of(header: str, size: int) -> tuple[int, int] | None:
    """A header that asks for several ranges, or makes no sense, may be ignored."""
    if not (found := _ONE_RANGE.fullmatch(header.strip())):
        return None
    start, last, tail = found.groups()
    if tail:
        return max(size - int(tail), 0), size
    return int(start), min(int(last) + 1, size) if last else size
