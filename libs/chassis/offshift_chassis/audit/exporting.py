"""Answering `ExportLogs` from a service's own logs. Nothing here signs a head."""

from collections.abc import Awaitable, Callable, Collection
from datetime import datetime

from psycopg.rows import DictRow

from offshift_chassis import chain
from offshift_chassis.audit.pages import Index, Part, SignedHead, index_line
from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor
from offshift_chassis.log import PAGE_BYTES, PAGE_RECORDS, Logs, read_page
from offshift_contracts.access import Authorize
from offshift_contracts.audit import Bookmark, ContentErased, ExportLogs, ExportPage, Selection

PAGE_LOGS = 200
_PERSON_FIELDS = ("actor", "user", "person", "sender", "owner")

# A log whose records were all deleted is still known by its head.
_LOGS = """
SELECT log,
       (SELECT state FROM events WHERE originator_id = log ORDER BY originator_version LIMIT 1) AS first,
       (SELECT substring(state FOR 1000) FROM events WHERE originator_id = log
        ORDER BY originator_version DESC LIMIT 1) AS last
FROM ((SELECT log FROM heads WHERE log > %(after)s ORDER BY 1 LIMIT 1)
      UNION (SELECT originator_id FROM events WHERE originator_id > %(after)s ORDER BY 1 LIMIT 1)) logs
ORDER BY log LIMIT 1
"""
_NAMES_ANY = """
SELECT 1 AS found FROM events, unnest(%b::bytea[]) needle
WHERE originator_id = %s AND topic NOT LIKE 'offshift.transcript.%%' AND position(needle IN state) > 0 LIMIT 1
"""


class Exports:
    """A log belongs to the project that its name ends with or its first record names, unless it is among `shared`.

    Of those, each record is judged by itself. `authorize` replaces the rule that only an admin may export.
    """

    def __init__(
        self,
        logs: Logs,
        bus: Bus,
        *,
        shared: Collection[str] = (),
        authorize: Callable[[ExportLogs, str], Awaitable[str | None]] | None = None,
    ) -> None:
        self._logs, self._bus, self._shared, self._authorize = logs, bus, shared, authorize or self.require_admin

    def register(self) -> None:
        self._bus.on(ExportLogs, self._export, senders={"gateway"})

    async def require_admin(self, request: ExportLogs, caller: str) -> str | None:
        """Like any `authorize`, returns the one log to export, or None for all that are selected."""
        await self._bus.ask(Authorize(person=request.person, via=caller, action="operate"))
        return None

    async def _export(self, request: ExportLogs, caller: str) -> ExportPage:
        only = await self._authorize(request, caller)
        return await self._logs.database.transact(lambda cursor: self._page(cursor, request, only))

    def _page(self, cursor: Cursor, request: ExportLogs, only: str | None) -> ExportPage:
        # A log's end, its head and its erasures must be of one moment.
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        selection, start = request.selection, request.start
        log, position = (only, start.position or 0) if only else (start.log, start.position)
        parts: list[Part] = []
        lines: list[bytes] = []
        is_last = False
        for _ in range(PAGE_LOGS):
            if position is None:
                if only or not (row := cursor.execute(_LOGS, {"after": log}, binary=True).fetchone()):
                    is_last = True
                    break
                log = row["log"]
                if not self._takes(cursor, row, selection):
                    continue
            part, records = self._part(cursor, log, position or 0, selection)
            parts.append(part)
            lines += records
            position = None if part.is_end else part.last
            if only and part.is_end:
                continue
            if not part.is_end or len(lines) >= PAGE_RECORDS or sum(map(len, lines)) >= PAGE_BYTES:
                break
        index = Index(
            export=request.export,
            services=request.services,
            selection=selection,
            service=self._bus.name,
            page=start.page,
            is_last=is_last,
            parts=tuple(parts),
        )
        text = b"\n".join([index_line(index, self._logs.signer), *lines]).decode(errors="replace")
        return ExportPage(
            lines=text, next=None if is_last else Bookmark(page=start.page + 1, log=log, position=position)
        )

    def _takes(self, cursor: Cursor, row: DictRow, selection: Selection) -> bool:
        log, first = row["log"], row["first"]
        if first is None:
            return True
        began, ended = chain.time_of(first), chain.time_of(row["last"])
        if (selection.until and began and began >= selection.until) or (
            selection.since and ended and ended < selection.since
        ):
            return False
        if (project := selection.project_id) and log not in self._shared:
            if not (log.endswith(f"_{project}") or _needles(project, "project_id")[0] in first):
                return False
            selection = selection.but(project_id=None)
        return all(cursor.execute(_NAMES_ANY, [needles, log]).fetchone() for needles in _wanted(selection))

    def _part(self, cursor: Cursor, log: str, after: int, selection: Selection) -> tuple[Part, list[bytes]]:
        page, last, end = read_page(cursor, log, after)
        records, withheld = page.split(b"\n") if page else [], set()
        wanted = _wanted(selection) if log in self._shared else []
        if wanted or selection.since or selection.until:
            for number, record in enumerate(records):
                # Leaving a record out must not hide that it was edited, nor that it only claims to be erased.
                if _is_outside(record, wanted, selection.since, selection.until) and not chain.is_erased(record):
                    records[number] = chain.header_only(record)
                    if chain.is_whole(record):
                        withheld.add(after + number + 1)
        head = self._logs.signed_head(cursor, log) if last >= end else None
        part = Part(
            log=log,
            after=after,
            last=last,
            withheld=frozenset(withheld),
            is_end=last >= end,
            head=SignedHead(**head) if head else None,
        )
        return part, records


def _wanted(selection: Selection) -> list[list[bytes]]:
    """For the project and the person that are selected, the ways in which a record can name them."""
    fields = ((selection.project_id, ("project_id",)), (selection.person, _PERSON_FIELDS))
    return [_needles(name, *keys) for name, keys in fields if name]


def _needles(name: str, *fields: str) -> list[bytes]:
    return [f'"{field}":"{name}"'.encode() for field in fields]


def _is_outside(record: bytes, wanted: list[list[bytes]], since: datetime | None, until: datetime | None) -> bool:
    """An erasure never is, since it accounts for records that are inside."""
    if chain.type_of(record) == ContentErased.message_type:
        return False
    if (time := chain.time_of(record)) and ((since and time < since) or (until and time >= until)):
        return True
    return not all(any(needle in record for needle in needles) for needles in wanted)
