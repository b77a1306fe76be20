"""The host's ends of the tunnels into one sandbox."""

import asyncio
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from offshift_chassis.tunnel import TunnelEnd
from offshift_contracts import subjects
from offshift_contracts.message import Done
from offshift_contracts.places import NOT_READY
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.tunnels import APP_UNREACHABLE, SENDERS, Kind, OpenTunnel
from offshift_sandboxes.broker import limits
from offshift_sandboxes.broker.proxy import ProxyError
from offshift_sandboxes.broker.server import Broker
from offshift_sandboxes.context import Context

IN_USE_SECONDS = 60


def not_ready() -> Refusal:
    return Refusal(NOT_READY, "the session's sandbox is not running", 409)


class Tunnels:
    def __init__(self, context: Context) -> None:
        self._context, self._record = context, context.record
        self._broker: Broker | None = None
        self._opened: dict[str, asyncio.Future[Refusal | None]] = {}
        self._in_use_until = 0.0

    @property
    def are_in_use(self) -> bool:
        return time.monotonic() < self._in_use_until

    @contextmanager
    def through(self, broker: Broker) -> Iterator[None]:
        self._broker = broker
        try:
            yield
        finally:
            self._broker = None

    async def open(self, request: OpenTunnel, sender: str) -> Done:
        if sender not in SENDERS[request.kind]:
            raise Refusal("forbidden", f"the {sender} service may not open a tunnel to the {request.kind}", 403)
        if not self._record.ready or self._record.ended:
            raise not_ready()
        if not self._broker:
            raise Unavailable("the sandbox's host is starting")
        for password in request.passwords:
            self._context.reporter.mask_password(password)
        if request.tunnel not in self._opened:
            if len(self._opened) >= limits.TUNNELS:
                raise Refusal("too_many_tunnels", f"a sandbox takes {limits.TUNNELS} connections at once", 429)
            self._opened[request.tunnel] = asyncio.get_running_loop().create_future()
            self._broker.tasks.spawn(self._run(self._broker, request, sender))
        if refusal := await asyncio.shield(self._opened[request.tunnel]):
            raise refusal
        return Done()

    async def _run(self, broker: Broker, request: OpenTunnel, sender: str) -> None:
        host, opened = self._context.host, self._opened[request.tunnel]
        end = TunnelEnd(host.bus, subjects.host(host.id), sender, request.tunnel, self._note_traffic)
        try:
            with await self._connect(broker, request.kind) as connection:
                await end.listen()
                opened.set_result(None)
                await end.carry(connection)
        except Refusal as refusal:
            opened.set_result(refusal)
        finally:
            del self._opened[request.tunnel]
            if not opened.done():
                opened.set_result(not_ready())

    async def _connect(self, broker: Broker, kind: Kind) -> socket.socket:
        if kind == "proxy":
            return broker.open_browser_proxy()
        if not self._record.port:
            raise Refusal(APP_UNREACHABLE, "the sandbox's boot started no app", 502)
        try:
            return await broker.inward.connect(self._record.port)
        except ProxyError as error:
            raise Refusal(APP_UNREACHABLE, str(error), 502) from None

    def _note_traffic(self) -> None:
        self._in_use_until = time.monotonic() + IN_USE_SECONDS
