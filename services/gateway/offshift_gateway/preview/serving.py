"""Which requests are a preview's, and who gets in."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from html import escape
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from yarl import URL

from offshift_chassis.bus import Bus
from offshift_chassis.tasks import first_of
from offshift_contracts.commands import ReadLog
from offshift_contracts.places import FindSandbox, Place
from offshift_contracts.problems import Refusal
from offshift_gateway.permits import PAST_ANY_END, PERMIT_SECONDS
from offshift_gateway.preview import headers
from offshift_gateway.preview.forwarding import Forwarder
from offshift_gateway.preview.passes import Pass, Passes

# Each name under it is this machine, and a site of its own, so no script can set a cookie for another.
LOCAL_DOMAIN = "localhost"
ENTRY_PATH = "/.offshift/enter"
_OWN_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}


class Previews:
    """`identify` gives the person whom a credential stands for now, or raises a `Refusal`. Replicas share `key`."""

    def __init__(self, bus: Bus, key: str, domain: str, identify: Callable[[str], Awaitable[str]]) -> None:
        self._bus, self._domain, self._identify = bus, domain.lower(), identify
        self._host = re.compile(rf"preview-([a-z0-9]{{1,64}})\.{re.escape(self._domain)}(:\d+)?")
        self._passes, self._forwarder = Passes(key), Forwarder(bus)
        self._admissions: dict[Pass, asyncio.Task[Place | Refusal]] = {}

    async def close(self) -> None:
        await self._forwarder.close()

    def entry_url(self, credential: str, session: str, base_url: str) -> str | None:
        """Good for a minute. None if someone who reaches offshift at `base_url` cannot reach the preview's domain."""
        base = URL(base_url)
        if self._domain == LOCAL_DOMAIN and base.host not in (LOCAL_DOMAIN, "127.0.0.1", "::1"):
            return None
        origin = str(base.origin().with_host(f"preview-{session}.{self._domain}"))
        given = Pass(credential=credential, session=session, origin=origin)
        return f"{origin}{ENTRY_PATH}?{self._passes.write(given, 'link')}"

    def around(self, app: ASGIApp) -> ASGIApp:
        """Outermost, so that none of offshift's own pages or routes exists on a preview's origin."""

        async def route(scope: Scope, receive: Receive, send: Send) -> None:
            if found := self._host.fullmatch(Headers(scope=scope).get("host", "").lower()):
                await self._serve(found[1], scope, receive, send)
            else:
                await app(scope, receive, send)

        return route

    async def _serve(self, session: str, scope: Scope, receive: Receive, send: Send) -> None:
        has_answered = False

        async def answer(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            if scope["path"] == ENTRY_PATH:
                await self._enter(session, scope["query_string"].decode("latin-1"))(scope, receive, answer)
            else:
                given = self._pass_of(session, scope)
                forwarding = self._forwarder.forward(await self._admit(given), given.origin, scope, receive, answer)
                await first_of(forwarding, self._watch_rights(given))
        except Refusal as refusal:
            # An answer that is left unfinished ends its connection.
            if not has_answered:
                await _explain(refusal)(scope, receive, send)

    def _enter(self, session: str, ticket: str) -> Response:
        if not (given := self._passes.read(ticket, "link", session)):
            raise _not_signed_in()
        response, is_secure = RedirectResponse("/", HTTPStatus.SEE_OTHER, _OWN_HEADERS), given.origin[:6] == "https:"
        name = headers.SECURE_COOKIE if is_secure else headers.COOKIE
        response.set_cookie(name, self._passes.write(given, "cookie"), secure=is_secure, httponly=True, samesite="lax")
        return response

    def _pass_of(self, session: str, scope: Scope) -> Pass:
        sent = Headers(scope=scope)
        passes = (self._passes.read(cookie, "cookie", session) for cookie in headers.own_cookies(sent))
        if not (given := next(filter(None, passes), None)):
            raise _not_signed_in()
        if headers.is_from_elsewhere(sent, given.origin):
            raise Refusal("forbidden", "another site's page may not use a preview", HTTPStatus.FORBIDDEN)
        if not scope["raw_path"].startswith(b"/"):
            raise Refusal("invalid_request", "a request's path starts with /", HTTPStatus.BAD_REQUEST)
        return given

    async def _admit(self, given: Pass) -> Place:
        """A page's many requests share one check."""

        async def check() -> Place | Refusal:
            good_for = 0
            try:
                await self._require_rights(given)
                place = await self._bus.ask(FindSandbox(session=given.session, keep=True))
                good_for = PERMIT_SECONDS
                return place
            except Refusal as refusal:
                return refusal
            finally:
                asyncio.get_running_loop().call_later(good_for, self._admissions.pop, given)

        if given not in self._admissions:
            self._admissions[given] = self._bus.connection.tasks.spawn(check())
        if isinstance(outcome := await asyncio.shield(self._admissions[given]), Refusal):
            raise outcome
        return outcome

    async def _watch_rights(self, given: Pass) -> None:
        """Unlike a request, this does not keep the sandbox: a forgotten tab holds its WebSocket for days."""
        while True:
            await asyncio.sleep(PERMIT_SECONDS)
            await self._require_rights(given)

    async def _require_rights(self, given: Pass) -> None:
        person = await self._identify(given.credential)
        await self._bus.ask(ReadLog(person=person, session=given.session, after=PAST_ANY_END))


def _not_signed_in() -> Refusal:
    return Refusal("unauthorized", "open this preview from its session's page in offshift", HTTPStatus.UNAUTHORIZED)


def _explain(refusal: Refusal) -> Response:
    page = (
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
        '<meta name="color-scheme" content="light dark"><title>No preview · offshift</title>'
        '<main style="font: 1rem system-ui; max-width: 32rem; margin: 20vh auto; padding: 1rem">'
        f"<h1>No preview</h1><p>{escape(refusal.detail[:1].upper() + refusal.detail[1:])}.</p></main></html>"
    )
    return HTMLResponse(page, refusal.status, _OWN_HEADERS)
