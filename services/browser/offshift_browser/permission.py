"""Asking the projects service whether a person may."""

from http import HTTPStatus

from offshift_browser.recordings import not_found
from offshift_chassis.bus import Bus
from offshift_contracts.access import Authorize, Permission
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import GetSessionSpec

SESSIONS_KEPT = 1000


class Permissions:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._projects: dict[str, str | None] = {}

    async def require(self, person: str, action: Permission, session: str) -> None:
        if session not in self._projects:
            project_id = (await self._bus.ask(GetSessionSpec(session=session))).spec.project_id
            if len(self._projects) >= SESSIONS_KEPT:
                self._projects.clear()
            self._projects[session] = project_id
        await self.require_in(person, action, self._projects[session], "session")

    async def require_in(self, person: str, action: Permission, project_id: str | None, kind: str) -> None:
        """To someone who may not read it, a thing is as absent as one that does not exist."""
        try:
            await self._bus.ask(Authorize(person=person, action=action, project_id=project_id))
        except Refusal as refusal:
            if refusal.status == (HTTPStatus.NOT_FOUND if project_id else HTTPStatus.FORBIDDEN):
                raise not_found(kind) from None
            raise
