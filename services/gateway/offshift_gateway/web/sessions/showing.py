"""One session as one person may see it: its entries, and the panels around them."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, NamedTuple, get_args

from markupsafe import Markup

from offshift_chassis.bus import Bus
from offshift_chassis.chain import position_of
from offshift_contracts.access import Permission
from offshift_contracts.commands import GetSession
from offshift_contracts.places import FindSandbox
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import GetProject
from offshift_contracts.reading import ReadLogBack
from offshift_contracts.sign_in import Visitor
from offshift_contracts.views import SessionView
from offshift_gateway.watching import records_of
from offshift_gateway.web.rendering import render
from offshift_gateway.web.sessions.advice import advice_for
from offshift_gateway.web.sessions.transcript import JOINED_CHARACTERS, Entry, Transcript, entry_of, start_of_text

TEXT_RECORDS = 2000


class Stretch(NamedTuple):
    """Part of a log, rendered. `first` is the position that it starts at."""

    html: Markup
    first: int
    resume_after: int


@dataclass(frozen=True)
class Showing:
    bus: Bus
    visitor: Visitor
    view: SessionView
    rights: tuple[Permission, ...]
    allowed_hosts: tuple[str, ...]

    @classmethod
    async def of(cls, bus: Bus, visitor: Visitor, session: str) -> "Showing":
        """The rights only choose which controls to show. Each request is checked by the service that takes it."""
        view = await bus.ask(GetSession(person=visitor.id, session=session))
        try:
            project = await bus.ask(GetProject(person=visitor.id, project=view.project)) if view.project else None
        except Refusal as refusal:
            # An admin can read the sessions of a project that was deleted.
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
            project = None
        if project:
            return cls(bus, visitor, view, project.permissions, project.settings.boot.allowed_hosts)
        return cls(bus, visitor, view, get_args(Permission) if visitor.admin else (), ())

    @property
    def values(self) -> dict[str, Any]:
        return {"view": self.view, "rights": self.rights, "here": f"/sessions/{self.view.session}"}

    async def panel_values(self) -> dict[str, Any]:
        port = None
        with suppress(Refusal):
            if self.view.sandbox == "ready":
                port = (await self.bus.ask(FindSandbox(session=self.view.session))).port
        return self.values | {"has_app": port is not None, "advice": advice_for(self.view.error_code)}

    async def html_of(self, entries: list[Entry]) -> Markup:
        values = self.values | {"allowed_hosts": self.allowed_hosts, "most": JOINED_CHARACTERS}
        return await asyncio.to_thread(render, "session/entries.html", entries=entries, **values)

    async def stretch_before(self, before: int, records: int) -> Stretch:
        lines = await self.lines_before(before, records)
        start = position_of(lines[0]) if lines else 1
        # Markdown that is cut in two reads wrongly, so a stretch begins where its first text does.
        if start > 1 and (first := next(filter(None, map(entry_of, lines)), None)) and first.kind == "text":
            earlier = await self.lines_before(start, TEXT_RECORDS)
            earlier = earlier[start_of_text(earlier, first) :]
            lines, start = earlier + lines, start - len(earlier)
        transcript = Transcript(start - 1)
        return Stretch(await self.html_of(transcript.add(lines)), start, transcript.resume_after)

    async def lines_before(self, before: int, records: int) -> list[bytes]:
        read = ReadLogBack(person=self.visitor.id, session=self.view.session, before=before, records=records)
        return records_of(await self.bus.ask(read))
