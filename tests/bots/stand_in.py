"""The base of a hosted service's strict stand-in, on loopback."""

import asyncio
import threading
import time
import traceback
from dataclasses import dataclass, field
from typing import NamedTuple

from aiohttp import web


@dataclass
class RateLimit:
    """Refuse as the service does. The same request again before `seconds` have passed is a violation."""

    seconds: int = 1


@dataclass
class Outage:
    status: int = 503


@dataclass
class FailAfterEffect:
    status: int = 500


@dataclass
class Hold:
    """Set `reached`, wait for `released`, then fail. With `effect`, the request has taken effect by then."""

    effect: bool
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)


class Seen(NamedTuple):
    method: str
    path: str
    body: bytes


class Violation(Exception):
    """Raised by `respond` for what a correct client never sends. It fails the test."""


class StandIn:
    """Subclasses implement `respond` and `rate_limited`. They run on the server's own thread."""

    def __init__(self):
        self.url, self.seen, self.violations = "", [], []
        self._scripts, self._tokens, self._not_before = [], {}, {}

    async def respond(self, request, body):
        raise NotImplementedError

    def rate_limited(self, seconds):
        """The response with which this service says to come back later."""
        raise NotImplementedError

    def script(self, *faults, when=()):
        """The next requests whose method, path and body hold all these words meet one fault each.

        Returns the list of faults that are still to come.
        """
        self._scripts.append(([word.encode() for word in when], faults := list(faults)))
        return faults

    def issue_token(self, token, seconds=float("inf")):
        self._tokens[token] = time.monotonic() + seconds
        return token

    def is_valid(self, token):
        return time.monotonic() < self._tokens.get(token, 0)

    def expire_tokens(self):
        self._tokens = dict.fromkeys(self._tokens, 0)

    def call(self, work):
        """Run a coroutine on the server's thread, and return its result."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _handle(self, request):
        seen = Seen(request.method, request.path_qs, await request.read())
        self.seen.append(seen)
        if time.monotonic() < self._not_before.pop(seen, 0):
            self.violations.append(f"{seen.path} was repeated before its rate limit had passed")
        whole = f"{seen.method} {seen.path} ".encode() + seen.body
        due = (faults for words, faults in self._scripts if faults and all(word in whole for word in words))
        match fault := next(due, [None]).pop(0):
            case RateLimit(seconds):
                self._not_before[seen] = time.monotonic() + seconds
                return self.rate_limited(seconds)
            case FailAfterEffect() | Hold(effect=True):
                await self._checked(request, seen)
            case None:
                return await self._checked(request, seen)
        if isinstance(fault, Hold):
            fault.reached.set()
            while not fault.released.is_set():
                await asyncio.sleep(0.01)
        return web.Response(status=getattr(fault, "status", 502), text="<html>Something went wrong</html>")

    async def _checked(self, request, seen):
        try:
            return await self.respond(request, seen.body)
        except web.HTTPException:
            raise
        except Exception as error:
            detail = error if isinstance(error, Violation) else traceback.format_exc()
            self.violations.append(f"{seen.method} {seen.path}: {detail}")
            return web.Response(status=400, text=str(error))

    async def _listen(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.call(self._listen())
        return self

    def __exit__(self, *_):
        self.call(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
