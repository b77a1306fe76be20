"""Passing on a change to people, projects or quotas. The projects service checks the person's rights."""

from typing import Any

from fastapi import Request

from offshift_chassis.bus import Bus
from offshift_contracts.ids import derived_id, new_id
from offshift_contracts.people import DirectoryChange


async def change(bus: Bus, request: Request, kind: type[DirectoryChange], **fields: Any) -> None:
    """For a change that may be made twice."""
    await bus.ask(kind(person=request.user, **fields))


async def change_once(bus: Bus, request: Request, kind: type[DirectoryChange], **fields: Any) -> None:
    """Sent again with the same `Idempotency-Key`, it succeeds and changes nothing. Its fields hold no secret."""
    key = request.headers.get("idempotency-key") or new_id()
    await bus.ask(kind(person=request.user, request=derived_id(request.user, key, repr(fields)), **fields))
