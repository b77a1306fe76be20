"""Finding sessions in their view, and reading a log backwards."""

from collections.abc import Sequence
from typing import LiteralString

from offshift_chassis.database import Database
from offshift_chassis.log import PAGE_BYTES
from offshift_contracts.commands import LogPage
from offshift_contracts.reading import FindSessions, FoundSessions, ReadLogBack
from offshift_contracts.views import SessionSummary

MOST_NEEDING = 200
_LIKE_ESCAPES = {ord(special): f"\\{special}" for special in "\\%_"}
_BY: dict[str | None, LiteralString] = {
    None: "true",
    "people": "owner IS NOT NULL",
    "me": "owner = %(person)s",
    "services": "owner IS NULL",
}
# The last record always fits, however long it is.
_BACK = """
SELECT coalesce(string_agg(state, '\\x0a' ORDER BY originator_version), '') AS lines
FROM (SELECT state, originator_version,
             sum(octet_length(state)) OVER (ORDER BY originator_version DESC) - octet_length(state) AS bytes_after
      FROM events WHERE originator_id = %(log)s
           AND originator_version < %(before)s AND originator_version >= %(before)s - %(records)s) page
WHERE bytes_after < %(bytes)s
"""


def words_of(summary: SessionSummary) -> str:
    named = (summary.title, summary.session, summary.project, summary.repository, summary.branch)
    return _folded(" ".join(filter(None, (*named, summary.agent, summary.owner, summary.errand))))


def _folded(text: str) -> str:
    return text.casefold().replace("\0", " ")


def _patterns(words: str) -> list[str]:
    return [f"%{word.translate(_LIKE_ESCAPES)}%" for word in _folded(words).split()]


async def find(
    database: Database, asked: FindSessions, readable: Sequence[str] | None, answerable: Sequence[str] | None
) -> FoundSessions:
    """`readable` and `answerable` are ids of projects, or None for all."""
    values = asked.model_dump() | {"statuses": list(asked.statuses), "words": _patterns(asked.words)}
    values |= {"readable": list(readable or ()), "answerable": list(answerable or ())}
    values["project"] = _folded(asked.project or "")
    scope: LiteralString = "true" if readable is None else "project_id = ANY(%(readable)s::text[])"
    may_answer: LiteralString = "true" if answerable is None else "project_id = ANY(%(answerable)s::text[])"
    needs: LiteralString = f"(status = 'waiting' AND {may_answer})"
    matching: list[LiteralString] = [scope]
    if asked.words.strip():
        matching.append("words LIKE ALL(%(words)s::text[])")
    if asked.project:
        matching.append("project = %(project)s")
    if asked.statuses:
        matching.append("status = ANY(%(statuses)s::text[])")

    async def newest(limit: int, *conditions: LiteralString) -> list[SessionSummary]:
        where = " AND ".join([*matching, *conditions])
        statement = f"SELECT summary FROM sessions WHERE {where} ORDER BY started_at DESC, id DESC LIMIT %(limit)s"
        rows = await database.rows(statement, values | {"limit": limit})
        return [SessionSummary.model_validate_json(row["summary"]) for row in rows]

    # A question needs a person whoever started its session.
    needing = [] if asked.after else await newest(MOST_NEEDING, needs, _BY["me" if asked.by == "me" else None])
    older: LiteralString = f"(started_at, id) < (SELECT started_at, id FROM sessions WHERE id = %(after)s AND {scope})"
    others = await newest(asked.limit + 1, f"NOT {needs}", _BY[asked.by], older if asked.after else "true")
    return FoundSessions(
        needing=tuple(needing), others=tuple(others[: asked.limit]), has_more=len(others) > asked.limit
    )


async def page_before(database: Database, asked: ReadLogBack, end: int) -> LogPage:
    values = {"log": asked.session, "before": min(asked.before, end + 1), "records": asked.records, "bytes": PAGE_BYTES}
    [row] = await database.rows(_BACK, values)
    return LogPage(lines=row["lines"].decode(), end=end)
