from fastapi import APIRouter

from offshift_chassis.bus import Bus


def operating_routes(bus: Bus) -> APIRouter:
    return APIRouter()
