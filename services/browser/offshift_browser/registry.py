"""Which browsers run, and in which replica. PostgreSQL sees to it that a session has one at most."""

from datetime import datetime

from offshift_chassis.database import Cursor, Database
from offshift_contracts.browser import BrowserView
from offshift_contracts.message import Model
from offshift_contracts.places import Place

# A replica that has been silent for this long, and does not answer, has died.
SILENT_SECONDS = 5

_SCHEMA = """
CREATE TABLE browsers (
    id text PRIMARY KEY, session text NOT NULL, sandbox text NOT NULL, project_id text, person text NOT NULL,
    start text NOT NULL, replica text NOT NULL, started_at timestamptz NOT NULL DEFAULT now(),
    alive_at timestamptz NOT NULL DEFAULT now(), ended_at timestamptz, reason text
);
CREATE UNIQUE INDEX ON browsers (session) WHERE ended_at IS NULL;
CREATE INDEX ON browsers (session, started_at)
"""
_ENTRY = "id, session, sandbox, project_id, person, start, replica, started_at, ended_at, reason"


class Entry(Model):
    id: str
    session: str
    sandbox: str
    project_id: str | None
    person: str
    start: str
    replica: str
    started_at: datetime
    ended_at: datetime | None
    reason: str | None

    def view(self) -> BrowserView:
        if self.ended_at:
            return BrowserView(session=self.session, running=False, stopped_because=self.reason)
        return BrowserView(session=self.session, running=True, started_at=self.started_at)


class Registry:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def start(self) -> None:
        await self._database.migrate("browsers", [_SCHEMA])

    async def claim(self, browser: str, place: Place, person: str, start: str, replica: str) -> Entry | None:
        """None if the session has a browser already."""
        rows = await self._database.rows(
            f"INSERT INTO browsers VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING RETURNING {_ENTRY}",
            [browser, place.session, place.sandbox, place.spec.project_id, person, start, replica],
        )
        return Entry(**rows[0]) if rows else None

    async def last(self, session: str) -> Entry | None:
        rows = await self._database.rows(
            f"SELECT {_ENTRY} FROM browsers WHERE session = %s ORDER BY ended_at DESC NULLS FIRST LIMIT 1", [session]
        )
        return Entry(**rows[0]) if rows else None

    async def running(self) -> list[tuple[Entry, bool]]:
        """Each with whether its replica has gone silent."""
        rows = await self._database.rows(
            f"SELECT {_ENTRY}, alive_at < now() - make_interval(secs => %s) AS silent FROM browsers"
            " WHERE ended_at IS NULL",
            [SILENT_SECONDS],
        )
        return [(Entry(**row), row["silent"]) for row in rows]

    async def beat(self, browser: str) -> bool:
        """False if another replica has given it up for dead."""
        statement = "UPDATE browsers SET alive_at = now() WHERE id = %s AND ended_at IS NULL RETURNING id"
        return bool(await self._database.rows(statement, [browser]))

    async def end(self, browser: str, reason: str) -> None:
        """Also completes its recordings, with what they have stored."""

        def end(cursor: Cursor) -> None:
            cursor.execute(
                "UPDATE browsers SET ended_at = now(), reason = %s WHERE id = %s AND ended_at IS NULL",
                [reason, browser],
            )
            cursor.execute("UPDATE recordings SET ended_at = now() WHERE browser = %s AND ended_at IS NULL", [browser])

        await self._database.transact(end)

    async def erase_older_than(self, days: int) -> None:
        """With their recordings."""
        await self._database.rows("DELETE FROM browsers WHERE ended_at < now() - make_interval(days => %s)", [days])

    async def erase_project(self, project_id: str) -> None:
        await self._database.rows("DELETE FROM browsers WHERE project_id = %s", [project_id])

    async def erase_session(self, session: str) -> None:
        """A browser that still runs stops at its next beat, and stores nothing more."""
        await self._database.rows("DELETE FROM browsers WHERE session = %s", [session])
