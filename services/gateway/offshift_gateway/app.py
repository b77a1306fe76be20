"""The HTTP API, put together, and its OpenAPI description."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from offshift_chassis.bus import Bus
from offshift_contracts.problems import Unavailable
from offshift_gateway import problems
from offshift_gateway.callbacks import Callbacks
from offshift_gateway.entrance import OPEN_PATHS, RequireToken
from offshift_gateway.routes.audits import audit_routes
from offshift_gateway.routes.browsers import browser_routes
from offshift_gateway.routes.evaluations import evaluation_routes
from offshift_gateway.routes.explorations import exploration_routes
from offshift_gateway.routes.hosts import host_routes
from offshift_gateway.routes.logs import log_routes
from offshift_gateway.routes.operating import operating_routes
from offshift_gateway.routes.project_sandboxes import sandbox_routes
from offshift_gateway.routes.projects import project_routes
from offshift_gateway.routes.server import server_routes
from offshift_gateway.routes.sessions import session_routes
from offshift_gateway.routes.sign_in import sign_in_routes
from offshift_gateway.routes.usage import usage_routes
from offshift_gateway.routes.users import user_routes
from offshift_gateway.watching import Watching

TEAM_ROUTES = (
    project_routes,
    sandbox_routes,
    user_routes,
    usage_routes,
    browser_routes,
    evaluation_routes,
    exploration_routes,
    audit_routes,
    operating_routes,
    host_routes,
)
# FastAPI's would record validation failures, whose values may be secret.
NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
PROBLEM_RESPONSE = {
    "description": "A problem (RFC 9457)",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI sees neither the middleware nor the error handlers. Made on first use, as it would slow a start."""
        description = super().openapi()
        description["components"]["schemas"]["Problem"] = problems.Problem.model_json_schema(mode="serialization")
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
        for path in OPEN_PATHS:
            description["paths"][path]["get"]["security"] = []
        return description


def build_app(bus: Bus, callbacks: Callbacks, watching: Watching, public_url: str | None = None) -> FastAPI:
    app = Api(
        title="offshift",
        version=version("offshift"),
        # FastAPI's documentation pages load their scripts from other sites.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry=NO_TELEMETRY,
        responses={"default": PROBLEM_RESPONSE},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(RequireToken, bus=bus)
    problems.answer_errors_as_problems(app)
    for routes in (session_routes(bus, callbacks), log_routes(bus, watching), server_routes(bus, callbacks)):
        app.include_router(routes, prefix="/api/v1")
    app.include_router(sign_in_routes(bus, public_url), prefix="/api/v1")
    for more_routes in TEAM_ROUTES:
        app.include_router(more_routes(bus), prefix="/api/v1")

    @app.get("/healthz", tags=["server"])
    async def check_health() -> dict[str, str]:
        if not bus.connection.is_up:
            raise Unavailable("the gateway cannot reach NATS")
        return {"status": "ok"}

    return app
