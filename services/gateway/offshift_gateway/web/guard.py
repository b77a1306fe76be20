"""What every page passes: its Host, its Origin and its cookie. Middleware, so that no route can forget it."""

from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from offshift_contracts.problems import Refusal
from offshift_contracts.sign_in import GetVisitor
from offshift_gateway.web.errors import refusal_response
from offshift_gateway.web.parts import Parts
from offshift_gateway.web.site import Site

SIGN_IN_COOKIE = "sign-in"
OPEN_PATHS = ("/sign-in/", "/static/")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; media-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    # With `no-referrer`, a browser sends our own forms with the origin `null`.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """Gives a route `request.user`, the person's name, and `request.state.visitor`, `.site` and `.proof`."""

    def __init__(self, app: ASGIApp, parts: Parts) -> None:
        self._app, self._parts = app, parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-cache" if scope["path"].startswith("/static/") else "no-store")
            await send(message)

        request, app = Request(scope), self._app
        try:
            await self._admit(request)
        except Refusal as refusal:
            app = refusal_response(request, refusal)
        await app(scope, receive, send_with_headers)

    async def _admit(self, request: Request) -> None:
        site = request.state.site = Site.at(request.headers.get("host", ""), self._parts.settings.public_url)
        # A preview may be on the same site, so a browser would send it our cookie. It cannot have our origin.
        if request.method not in ("GET", "HEAD") and request.headers.get("origin") != str(site.origin):
            raise Refusal("foreign_origin", "this form was not sent from a page of offshift", HTTPStatus.FORBIDDEN)
        if f"{request.scope['path']}/".startswith(OPEN_PATHS):
            return
        if not (cookie := site.cookie(request, SIGN_IN_COOKIE)):
            raise Refusal("signed_out", "you are signed out; sign in again", HTTPStatus.UNAUTHORIZED)
        request.state.proof = GetVisitor(cookie=cookie)
        request.state.visitor = await self._parts.bus.ask(request.state.proof)
        request.scope["user"] = request.state.visitor.id
