from fastapi import APIRouter

from offshift_chassis.bus import Bus


def evaluation_routes(bus: Bus) -> APIRouter:
    return APIRouter()
