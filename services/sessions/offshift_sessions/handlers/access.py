"""Asking the projects service whether a person may do something to a session."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from offshift_chassis.bus import Bus
from offshift_chassis.store import Head
from offshift_contracts import commands, events
from offshift_contracts.access import Authorize, Grant, Permission
from offshift_contracts.problems import Refusal
from offshift_sessions.core.state import Session, no_such_session
from offshift_sessions.sessions import Sessions


async def authorized(
    sessions: Sessions, bus: Bus, request: commands.SessionRequest[Any], caller: str, action: Permission
) -> tuple[Head[Session], Grant]:
    head = await sessions.read(request.session)
    spec = head.state.started.spec
    asked = Authorize(person=request.person, via=caller, action=action, project_id=spec.project_id)
    with hidden_from_strangers(spec):
        return head, await bus.ask(asked)


@contextmanager
def hidden_from_strangers(spec: events.SessionSpec) -> Iterator[None]:
    """A session that someone may not read is, to them, one that does not exist."""
    try:
        yield
    except Refusal as refusal:
        if refusal.status == HTTPStatus.NOT_FOUND or (refusal.status == HTTPStatus.FORBIDDEN and not spec.project_id):
            raise no_such_session() from None
        raise
