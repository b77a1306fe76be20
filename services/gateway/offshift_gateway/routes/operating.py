"""The routes that find out what is stuck: a session's diagnosis, and parked messages."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from offshift_chassis import parking
from offshift_chassis.bus import Bus
from offshift_contracts.access import Authorize
from offshift_contracts.audit import AUDITED
from offshift_contracts.ids import Id
from offshift_contracts.operating import Diagnose, Diagnosis, ParkedList, ParkedMessage, SendAgain
from offshift_contracts.problems import Refusal
from offshift_gateway.entrance import JsonRoute

PAGE = 200
Number = Annotated[int, Path(gt=0, lt=2**53)]


def operating_routes(bus: Bus) -> APIRouter:
    router = APIRouter(route_class=JsonRoute)

    async def require_admin(request: Request) -> None:
        await bus.ask(Authorize(person=request.user, action="operate"))

    async def find(number: int) -> ParkedMessage:
        parked = await anext(parking.parked_after(bus, number - 1), None)
        if not parked or parked.number != number:
            raise Refusal("parked_not_found", f"no message is parked under the number {number}", HTTPStatus.NOT_FOUND)
        return parked

    @router.get("/sessions/{session}/why", tags=["sessions"])
    async def diagnose_session(request: Request, session: Id) -> Diagnosis:
        """What the session is waiting for, or why it failed, and what to do. The main finding is first."""
        return await bus.ask(Diagnose(person=request.user, session=session))

    @router.get("/parked", tags=["server"])
    async def list_parked(request: Request, after: Annotated[int, Query(ge=0, lt=2**53)] = 0) -> ParkedList:
        """The events that a service could not read, oldest first."""
        await require_admin(request)
        page: list[ParkedMessage] = []
        async for parked in parking.parked_after(bus, after):
            if len(page) == PAGE:
                return ParkedList(parked=tuple(page), next=page[-1].number)
            page.append(parked)
        return ParkedList(parked=tuple(page), next=None)

    @router.post("/parked/{number}/send", tags=["server"], status_code=HTTPStatus.NO_CONTENT)
    async def send_parked(request: Request, number: Number) -> None:
        """Only the consumer that parked it handles it, or else parks it under a new number."""
        await require_admin(request)
        parked = await find(number)
        if parked.sender not in AUDITED:
            raise Refusal("not_in_log", "no log holds that event, so it can only be discarded", HTTPStatus.CONFLICT)
        await bus.ask(SendAgain(parked=parked), to=parked.sender)
        await parking.remove(bus, parked)

    @router.delete("/parked/{number}", tags=["server"], status_code=HTTPStatus.NO_CONTENT)
    async def discard_parked(request: Request, number: Number) -> None:
        """Its consumer then never handles the event, which stays in its log."""
        await require_admin(request)
        await parking.remove(bus, await find(number))

    return router
