from fastapi import APIRouter

from offshift_chassis.bus import Bus


def host_routes(bus: Bus) -> APIRouter:
    return APIRouter()
