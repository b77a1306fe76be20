from fastapi import APIRouter

from offshift_chassis.bus import Bus


def audit_routes(bus: Bus) -> APIRouter:
    return APIRouter()
