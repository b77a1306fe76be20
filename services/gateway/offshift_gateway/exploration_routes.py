from fastapi import APIRouter

from offshift_chassis.bus import Bus


def exploration_routes(bus: Bus) -> APIRouter:
    return APIRouter()
