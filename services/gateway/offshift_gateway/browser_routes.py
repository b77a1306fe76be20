from fastapi import APIRouter

from offshift_chassis.bus import Bus


def browser_routes(bus: Bus) -> APIRouter:
    return APIRouter()
