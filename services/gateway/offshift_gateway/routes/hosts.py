"""The routes about sandbox hosts."""

from fastapi import APIRouter, Request

from offshift_chassis.bus import Bus
from offshift_contracts.hosts import DrainHost, HostList, HostView, ListHosts
from offshift_contracts.ids import Id
from offshift_gateway.entrance import JsonRoute


def host_routes(bus: Bus) -> APIRouter:
    router = APIRouter(tags=["server"], route_class=JsonRoute)

    @router.get("/hosts")
    async def list_hosts(request: Request) -> HostList:
        """The sandbox hosts that have reported in the last seven days."""
        return await bus.ask(ListHosts(person=request.user))

    @router.post("/hosts/{host}/drain")
    async def drain_host(request: Request, host: Id) -> HostView:
        """It takes no new sandbox, and ends each of its own once that is idle."""
        return await bus.ask(DrainHost(person=request.user, host=host, draining=True))

    @router.post("/hosts/{host}/resume")
    async def resume_host(request: Request, host: Id) -> HostView:
        return await bus.ask(DrainHost(person=request.user, host=host, draining=False))

    return router
