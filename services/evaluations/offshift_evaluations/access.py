"""Which project is meant, whether a person may act in it, and its texts without its secrets."""

from collections.abc import Sequence
from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_contracts.access import Authorize, Permission
from offshift_contracts.people import ADMIN
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import GetProject, ProjectView, ScrubTexts


async def require(bus: Bus, person: str, project: str, permission: Permission) -> ProjectView:
    view = await bus.ask(GetProject(person=person, project=project))
    if permission not in view.permissions:
        await bus.ask(Authorize(person=person, action=permission, project_id=view.id))
    return view


async def is_deleted(bus: Bus, project: str, project_id: str) -> bool:
    """A name may be used again, so the id decides."""
    try:
        return (await bus.ask(GetProject(person=ADMIN, project=project))).id != project_id
    except Refusal as refusal:
        if refusal.status != HTTPStatus.NOT_FOUND:
            raise
        return True


async def scrubbed(bus: Bus, project_id: str, texts: Sequence[str]) -> tuple[str, ...]:
    return (await bus.ask(ScrubTexts(project_id=project_id, texts=tuple(texts)))).texts
