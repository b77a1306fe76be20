"""The sealed pieces of each session's latest checkpoint. This service stores them and cannot read them."""

from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor, Database
from offshift_contracts.message import Done
from offshift_contracts.problems import Refusal
from offshift_contracts.subjects import TRANSIT_BUCKET
from offshift_contracts.values import Checkpoint
from offshift_contracts.work import KeepBlob, LendBlob

_SCHEMA = """
CREATE TABLE pieces (session text, name text, blob text NOT NULL, data bytea NOT NULL, PRIMARY KEY (session, name));
ALTER TABLE pieces ALTER data SET STORAGE EXTERNAL
"""


class Checkpoints:
    def __init__(self, database: Database, bus: Bus) -> None:
        self._database, self._bus = database, bus

    async def start(self) -> None:
        await self._database.migrate("checkpoints", [_SCHEMA])
        self._bus.on(KeepBlob, self._keep, senders={"sandboxes"})
        self._bus.on(LendBlob, self._lend, senders={"sandboxes", "publisher"})

    @staticmethod
    def keep_only(cursor: Cursor, session: str, checkpoint: Checkpoint | None) -> None:
        """Each checkpoint is whole by itself, so it replaces the ones before. An erased session has none."""
        cursor.execute(
            "DELETE FROM pieces WHERE session = %s AND blob <> ALL(%s::text[])",
            [session, [blob.id for blob in checkpoint.blobs] if checkpoint else []],
        )

    async def _keep(self, request: KeepBlob, sender: str) -> Done:
        data = await self._bus.connection.get_object(TRANSIT_BUCKET, request.piece)
        await self._database.rows(
            "INSERT INTO pieces VALUES (%s, %s, %s, %b) ON CONFLICT DO NOTHING",
            [request.session, request.piece, request.blob, data],
        )
        return Done()

    async def _lend(self, request: LendBlob, sender: str) -> Done:
        rows = await self._database.rows(
            "SELECT data FROM pieces WHERE session = %s AND name = %s", [request.session, request.piece]
        )
        if not rows:
            raise Refusal("checkpoint_replaced", "a newer checkpoint has replaced this one", 410)
        await self._bus.connection.put_object(TRANSIT_BUCKET, request.piece, rows[0]["data"])
        return Done()
