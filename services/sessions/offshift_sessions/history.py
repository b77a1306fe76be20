"""When something last happened to a session, read from its log."""

from collections.abc import Sequence
from typing import NamedTuple

from offshift_chassis.database import Database
from offshift_contracts import events, reports
from offshift_contracts.envelope import Record
from offshift_contracts.message import Event
from offshift_contracts.views import Status

STATUS_BEGINS_WITH: dict[Status, type[Event]] = {
    "queued": events.SandboxRequested,
    "booting": events.SandboxLeased,
    "working": events.TurnStarted,
    "retrying": reports.ModelFailed,
    "waiting": events.InputRequested,
    "publishing": events.PublishRequested,
}

_LAST = """
SELECT (SELECT state FROM events
        WHERE originator_id = log AND originator_version <= up_to AND split_part(topic, '.', 3) = name
        ORDER BY originator_version DESC LIMIT 1)
FROM unnest(%s::text[], %s::text[], %s::bigint[]) WITH ORDINALITY AS wanted (log, name, up_to, number) ORDER BY number
"""


class Last(NamedTuple):
    session: str
    event: type[Event]
    up_to: int


async def find(database: Database, wanted: Sequence[Last]) -> list[Record | None]:
    if not wanted:
        return []
    columns = zip(*((last.session, last.event.message_name, last.up_to) for last in wanted), strict=True)
    rows = await database.rows(_LAST, list(map(list, columns)))
    return [Record.model_validate_json(row["state"]) if row["state"] else None for row in rows]
