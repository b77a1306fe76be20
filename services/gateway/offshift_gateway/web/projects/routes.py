"""The routers of the projects' pages, and of a session's browser and timeline."""

from fastapi import APIRouter

from offshift_gateway.web.parts import Parts
from offshift_gateway.web.projects.account import account
from offshift_gateway.web.projects.browsing import browsing
from offshift_gateway.web.projects.explorations import explorations
from offshift_gateway.web.projects.overview import listing, overview
from offshift_gateway.web.projects.runs import runs
from offshift_gateway.web.projects.scenarios import scenarios
from offshift_gateway.web.projects.settings import settings, values
from offshift_gateway.web.projects.team import team
from offshift_gateway.web.projects.timeline import timeline

_PAGES = (listing, overview, settings, values, account, team, explorations, scenarios, runs, browsing, timeline)


def routers(parts: Parts) -> list[APIRouter]:
    return [make(parts) for make in _PAGES]
