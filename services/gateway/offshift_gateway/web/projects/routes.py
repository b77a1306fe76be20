"""The routers of the projects' pages."""

from fastapi import APIRouter

from offshift_gateway.web.parts import Parts


def routers(parts: Parts) -> list[APIRouter]:
    return []
