"""What a service needs to run errands: sessions that it starts for its own ends."""

from collections.abc import AsyncIterator
from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_contracts.commands import ReadLog, ReleaseSandbox
from offshift_contracts.envelope import Record
from offshift_contracts.ids import derived_id
from offshift_contracts.message import ReplyT, Request
from offshift_contracts.people import ADMIN
from offshift_contracts.problems import Refusal


async def ask_if_possible(bus: Bus, request: Request[ReplyT], patience: float | None = 15) -> ReplyT | None:
    """None if it is refused for good, as when what it is about is gone."""
    try:
        return await bus.ask(request, patience=patience)
    except Refusal as refusal:
        if refusal.is_passing:
            raise
        return None


def first_prompt(session: str) -> str:
    return derived_id(session, "prompt")


async def release(bus: Bus, person: str, session: str) -> None:
    """As the admin if the person may not, such as once the project is deleted."""
    try:
        await bus.ask(ReleaseSandbox(person=person, session=session))
    except Refusal as refusal:
        if refusal.is_passing:
            raise
        if person != ADMIN and refusal.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            await release(bus, ADMIN, session)


async def records_of(bus: Bus, session: str) -> AsyncIterator[Record]:
    """The session's log. As the admin, since the person concerned may have lost their rights since."""
    after = 0
    while True:
        page = await bus.ask(ReadLog(person=ADMIN, session=session, after=after))
        for line in filter(None, page.lines.split("\n")):
            record = Record.model_validate_json(line)
            yield record
            after = record.position
        if after >= page.end:
            return
