"""A session's files between services: sealed piece by piece, so that memory stays flat."""

import asyncio
import os
from functools import partial
from typing import IO

from offshift_chassis.bus import Bus
from offshift_chassis.connection import ObjectMissing
from offshift_chassis.sealing import Seal
from offshift_chassis.tasks import when_available
from offshift_contracts.ids import new_id
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.subjects import TRANSIT_BUCKET
from offshift_contracts.values import Blob
from offshift_contracts.work import KeepBlob, LendBlob

# With its seal, under 2 MiB: past that, NATS's flow control holds each read for a quarter of a second.
PIECE_BYTES = 2_000_000


def piece_names(blob: Blob) -> list[str]:
    return [f"{blob.id}-{blob.size}-{start}" for start in range(0, blob.size, blob.piece_bytes)]


class SessionBlobs:
    """Both ways wait through any outage."""

    def __init__(self, bus: Bus, session: str, seal: Seal) -> None:
        self._bus, self._session, self._seal = bus, session, seal

    async def keep(self, source: IO[bytes]) -> Blob:
        """Return once the sessions service has the whole file in its database."""
        blob = Blob(id=new_id(), size=source.seek(0, os.SEEK_END), piece_bytes=PIECE_BYTES)
        source.seek(0)
        for name in piece_names(blob):
            piece = self._seal.close(await asyncio.to_thread(source.read, PIECE_BYTES), name)
            await when_available(partial(self._keep_piece, blob, name, piece))
        return blob

    async def fetch(self, blob: Blob, target: IO[bytes]) -> None:
        for name in piece_names(blob):
            piece = await when_available(partial(self._fetch_piece, name))
            await asyncio.to_thread(target.write, self._seal.open(piece, name))
        target.flush()

    async def _keep_piece(self, blob: Blob, name: str, piece: bytes) -> None:
        while True:
            await self._bus.connection.put_object(TRANSIT_BUCKET, name, piece)
            try:
                await self._bus.ask(KeepBlob(session=self._session, blob=blob.id, piece=name))
                return
            except Refusal as refusal:
                if refusal.code != ObjectMissing.CODE:
                    raise

    async def _fetch_piece(self, name: str) -> bytes:
        while True:
            try:
                return await self._bus.connection.get_object(TRANSIT_BUCKET, name)
            except (ObjectMissing, Unavailable):
                # A put that was cut short can leave a name with no content, and reading that never ends.
                await self._bus.ask(LendBlob(session=self._session, piece=name))
