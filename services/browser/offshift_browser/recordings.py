"""Recordings in PostgreSQL: their steps, their pictures, and the video that is made when someone first asks for it."""

import base64
from collections.abc import Sequence
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

from psycopg.rows import DictRow

from offshift_browser.once import Once
from offshift_browser.video import VIDEO_TYPE, make_video
from offshift_chassis.database import Cursor, Database
from offshift_contracts.browser import (
    ARTIFACT_PIECE_BYTES,
    ArtifactPiece,
    RecordedStep,
    RecordingSummary,
    RecordingView,
)
from offshift_contracts.ids import new_id
from offshift_contracts.problems import Refusal

PICTURE_TYPE = "image/jpeg"
MOST_LISTED = 1000

_SCHEMA = """
CREATE TABLE recordings (
    id text PRIMARY KEY, browser text NOT NULL REFERENCES browsers ON DELETE CASCADE, title text NOT NULL,
    video text NOT NULL UNIQUE, started_at timestamptz NOT NULL DEFAULT now(), ended_at timestamptz,
    size bigint NOT NULL DEFAULT 0, capped boolean NOT NULL DEFAULT false
);
CREATE INDEX ON recordings (browser);
CREATE TABLE steps (
    recording text REFERENCES recordings ON DELETE CASCADE, number int, step text NOT NULL,
    PRIMARY KEY (recording, number)
);
CREATE TABLE artifacts (
    id text PRIMARY KEY, recording text NOT NULL REFERENCES recordings ON DELETE CASCADE,
    media_type text NOT NULL, at timestamptz NOT NULL, data bytea NOT NULL
);
CREATE INDEX ON artifacts (recording);
ALTER TABLE artifacts ALTER data SET STORAGE EXTERNAL
"""
_SUMMARIES = """
SELECT r.id AS recording, b.session, b.project_id, title, r.started_at, r.ended_at, size, capped,
    CASE WHEN r.ended_at IS NOT NULL AND EXISTS (
        SELECT FROM artifacts WHERE recording = r.id AND media_type = 'image/jpeg'
    ) THEN video END AS video
FROM recordings r JOIN browsers b ON b.id = r.browser
"""


class Artifact(NamedTuple):
    id: str
    media_type: str
    at: datetime
    data: bytes


class Found(NamedTuple):
    summary: RecordingSummary
    project_id: str | None


def not_found(kind: str) -> Refusal:
    return Refusal(f"{kind}_not_found", f"there is no such {kind}", HTTPStatus.NOT_FOUND)


class Recordings:
    def __init__(self, database: Database) -> None:
        self._database, self._encodings = database, Once()

    async def start(self) -> None:
        await self._database.migrate("recordings", [_SCHEMA])

    async def begin(self, recording: str, browser: str, title: str) -> None:
        await self._database.rows(
            "INSERT INTO recordings SELECT %s, id, %s, %s FROM browsers WHERE id = %s ON CONFLICT DO NOTHING",
            [recording, title.replace("\0", ""), new_id(), browser],
        )

    async def add(
        self, recording: str, steps: Sequence[RecordedStep], artifacts: Sequence[Artifact], size: int, *, capped: bool
    ) -> None:
        def add(cursor: Cursor) -> None:
            cursor.execute("UPDATE recordings SET size = %s, capped = %s WHERE id = %s", [size, capped, recording])
            if not cursor.rowcount:
                return
            cursor.executemany(
                "INSERT INTO steps VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
                [(recording, step.number, step.model_dump_json(exclude_none=True)) for step in steps],
            )
            cursor.executemany(
                "INSERT INTO artifacts (recording, id, media_type, at, data) VALUES (%s, %s, %s, %s, %b)"
                " ON CONFLICT DO NOTHING",
                [(recording, *artifact) for artifact in artifacts],
            )

        await self._database.transact(add)

    async def end(self, recording: str) -> None:
        await self._database.rows("UPDATE recordings SET ended_at = now() WHERE id = %s", [recording])

    async def delete(self, recording: str) -> None:
        await self._database.rows("DELETE FROM recordings WHERE id = %s", [recording])

    async def of_session(self, session: str) -> tuple[RecordingSummary, ...]:
        statement = _SUMMARIES + "WHERE b.session = %s ORDER BY r.started_at DESC LIMIT %s"
        return tuple(RecordingSummary(**row) for row in await self._database.rows(statement, [session, MOST_LISTED]))

    async def find(self, recording: str) -> Found:
        return _found(await self._database.rows(_SUMMARIES + "WHERE r.id = %s", [recording]), "recording")

    async def holder_of(self, artifact: str) -> Found:
        holders = (
            "(SELECT recording FROM artifacts WHERE id = %(id)s UNION SELECT id FROM recordings WHERE video = %(id)s)"
        )
        rows = await self._database.rows(_SUMMARIES + "WHERE r.id IN " + holders, {"id": artifact})
        return _found(rows, "artifact")

    async def view(self, summary: RecordingSummary) -> RecordingView:
        key = [summary.recording]
        rows = await self._database.rows("SELECT step FROM steps WHERE recording = %s ORDER BY number", key)
        stored = {row["id"] for row in await self._database.rows("SELECT id FROM artifacts WHERE recording = %s", key)}
        steps = (RecordedStep.model_validate_json(row["step"]) for row in rows)
        shown = tuple(step if step.screenshot in stored else step.but(screenshot=None) for step in steps)
        return RecordingView(**dict(summary), steps=shown)

    async def read(self, summary: RecordingSummary, artifact: str, offset: int) -> ArtifactPiece:
        statement = "SELECT media_type, length(data) AS size, substr(data, %s, %s) AS data FROM artifacts WHERE id = %s"
        arguments = [offset + 1, ARTIFACT_PIECE_BYTES, artifact]
        rows = await self._database.rows(statement, arguments)
        if not rows and artifact == summary.video:
            await self._encodings.do(artifact, lambda: self._encode(summary.recording, artifact))
            rows = await self._database.rows(statement, arguments)
        if not rows:
            raise not_found("artifact")
        return ArtifactPiece(**rows[0] | {"data": base64.b64encode(rows[0]["data"]).decode()})

    async def _encode(self, recording: str, video: str) -> None:
        rows = await self._database.rows(
            "SELECT at, data FROM artifacts WHERE recording = %s AND media_type = %s ORDER BY at",
            [recording, PICTURE_TYPE],
        )
        await self._database.rows(
            "INSERT INTO artifacts SELECT %s, id, %s, now(), %b FROM recordings WHERE id = %s ON CONFLICT DO NOTHING",
            [video, VIDEO_TYPE, await make_video([(row["at"], row["data"]) for row in rows]), recording],
        )


def _found(rows: Sequence[DictRow], kind: str) -> Found:
    if not rows:
        raise not_found(kind)
    return Found(RecordingSummary(**rows[0]), rows[0]["project_id"])
