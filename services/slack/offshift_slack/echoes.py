"""The bot's own posts, as Slack's events report them. They show what was posted where a thread cannot be read."""

import asyncio
from contextlib import suppress

from offshift_chassis.database import Database
from offshift_chassis.jobs import KEEP_SECONDS
from offshift_chassis.tasks import backoff

# Slack sends an event again after a minute, as when the bot was restarting.
WAIT_SECONDS = 75

_SCHEMA = """
CREATE TABLE echoes (post text PRIMARY KEY, message text NOT NULL, heard_at timestamptz NOT NULL DEFAULT now());
CREATE INDEX ON echoes (heard_at)
"""
_KEEP = """
WITH swept AS (DELETE FROM echoes WHERE heard_at < now() - make_interval(secs => %s))
INSERT INTO echoes VALUES (%s, %s) ON CONFLICT DO NOTHING
"""


class Echoes:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def start(self) -> None:
        await self._database.migrate("echoes", [_SCHEMA])

    async def keep(self, post: str, message: str) -> None:
        await self._database.rows(_KEEP, [KEEP_SECONDS, post, message])

    async def wait_for(self, post: str) -> str | None:
        """The post's message, or None if Slack does not report one in time."""
        delays = backoff(0.05, 2)
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                while not (rows := await self._database.rows("SELECT message FROM echoes WHERE post = %s", [post])):
                    await asyncio.sleep(next(delays))
                return str(rows[0]["message"])
        return None
