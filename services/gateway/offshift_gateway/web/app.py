"""The web app, put together."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from offshift_chassis.bus import Bus
from offshift_gateway.app import NO_TELEMETRY
from offshift_gateway.permits import RightsChanges
from offshift_gateway.preview.serving import Previews
from offshift_gateway.settings import GatewaySettings
from offshift_gateway.watching import Watching
from offshift_gateway.web.errors import answer_errors_as_pages
from offshift_gateway.web.guard import Guard
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.projects import routes as projects
from offshift_gateway.web.rendering import HERE
from offshift_gateway.web.sessions import routes as sessions
from offshift_gateway.web.signing_in import signing_in


def build_web(bus: Bus, watching: Watching, settings: GatewaySettings, previews: Previews) -> ASGIApp:
    parts = Parts(bus, watching, settings, RightsChanges(bus), previews)
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=NO_TELEMETRY)
    answer_errors_as_pages(app)
    for router in (signing_in(parts), *sessions.routers(parts), *projects.routers(parts)):
        app.include_router(router)
    app.mount("/static/projects", StaticFiles(directory=HERE / "projects" / "static"))
    app.mount("/static", StaticFiles(directory=HERE / "static"))
    return Guard(app, parts)
