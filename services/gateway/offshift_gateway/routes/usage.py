"""The routes about usage and quotas."""

from http import HTTPStatus

from fastapi import APIRouter, Request
from pydantic import ConfigDict

from offshift_chassis.bus import Bus
from offshift_contracts.usage import GetUsage, Meter, Quota, Scope, SetQuota, UsageReport
from offshift_gateway.changes import change
from offshift_gateway.entrance import JsonRoute


class NewQuota(Quota):
    model_config = ConfigDict(extra="forbid", defer_build=False)


def usage_routes(bus: Bus) -> APIRouter:
    router = APIRouter(tags=["usage"], route_class=JsonRoute)

    @router.get("/usage")
    async def get_usage(request: Request) -> UsageReport:
        """Use and quotas: of the person and their projects, or for an admin of everyone."""
        return await bus.ask(GetUsage(person=request.user))

    @router.put("/quotas/{scope}/{name}/{meter}", status_code=HTTPStatus.NO_CONTENT)
    async def set_quota(request: Request, scope: Scope, name: str, meter: Meter, body: NewQuota) -> None:
        await change(bus, request, SetQuota, scope=scope, name=name, meter=meter, quota=body)

    @router.delete("/quotas/{scope}/{name}/{meter}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_quota(request: Request, scope: Scope, name: str, meter: Meter) -> None:
        await change(bus, request, SetQuota, scope=scope, name=name, meter=meter, quota=None)

    return router
