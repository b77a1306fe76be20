"""The routers of the sessions' pages."""

from fastapi import APIRouter

from offshift_gateway.web.parts import Parts


def routers(parts: Parts) -> list[APIRouter]:
    return []
