"""The sandboxes of one host: taking work while there is room, adopting what an earlier process left, cleaning up."""

import asyncio
import socket
import time

import structlog

from offshift_chassis.consumer import HandBack
from offshift_chassis.tasks import backoff, every, pause
from offshift_contracts.access import GetSessionKeys
from offshift_contracts.envelope import Record
from offshift_contracts.events import SandboxRequested
from offshift_contracts.hosting import FENCED, ClaimSandbox, ProbeSandbox, RunStatus, WakeSandbox
from offshift_contracts.hosts import REPORT_SECONDS, ReportHost, WakeHost
from offshift_contracts.message import Done
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.tunnels import OpenTunnel
from offshift_sandboxes.booting.layer import Layer
from offshift_sandboxes.booting.spares import Spares
from offshift_sandboxes.context import HostContext
from offshift_sandboxes.directory import SandboxDirectory
from offshift_sandboxes.identity import live_directory
from offshift_sandboxes.sandbox import Sandbox
from offshift_sandboxes.tunnels import not_ready

log = structlog.get_logger()

# How long a request waits for an idle sandbox to end, before another host gets the chance.
WAIT_FOR_ROOM_SECONDS = 2
# Outages do not count: those are waited through.
MOST_FAULTS = 8


class Host:
    def __init__(self, context: HostContext) -> None:
        self._context, self._bus = context, context.bus
        self._directory = live_directory()
        self._sandboxes: dict[str, Sandbox | None] = {}
        """Those that take up room. None while one is being claimed."""
        self._cleaning: set[str] = set()
        self._evicted: set[str] = set()
        self._room_changed, self._orders_changed = asyncio.Event(), asyncio.Event()
        self._is_draining: bool | None = None
        """None until the sessions service has said."""
        self._is_disabled = False
        self._spares = Spares(context, self._room_for_spares)

    def adopt(self) -> None:
        """Look after each directory that this process does not know."""
        self._directory.mkdir(exist_ok=True)
        for directory in map(SandboxDirectory, self._directory.iterdir()):
            if not self._knows(directory.sandbox):
                self._look_after(directory, asyncio.Event(), is_new=False)

    async def sweep(self) -> None:
        """Also end each sandbox that has no directory, and remove the files that have expired."""
        self.adopt()
        kept = self._context.kept
        await kept.reap()
        await self._context.prebuilds.prune(
            [*map(Layer, self._directory.iterdir()), *kept.layers, *self._spares.layers]
        )
        for backend in self._context.backends.values():
            for sandbox in await backend.running():
                if not (self._knows(sandbox) or self._spares.knows(sandbox)):
                    await backend.kill(sandbox)
        await self._spares.remove_strays()

    async def keep_reporting(self) -> None:
        await every(REPORT_SECONDS, self._report, self._orders_changed)

    async def wake_to_report(self, request: WakeHost, sender: str) -> Done:
        self._orders_changed.set()
        return Done()

    async def until_room(self) -> None:
        """A host asks for work only while it has room, so requests wait in the stream, in their order."""
        while self._is_draining or not (self._has_free_room() or self._idle()):
            await pause(self._room_changed, WAIT_FOR_ROOM_SECONDS)

    async def take(self, requested: SandboxRequested, record: Record) -> None:
        if self._knows(requested.sandbox):
            return
        if self._is_draining is None:
            await self._report()
        if self._is_draining:
            raise HandBack
        await self._make_room()
        directory = SandboxDirectory(self._directory / f"{record.subject}-{requested.sandbox}")
        directory.broker_socket.parent.mkdir(parents=True, exist_ok=True)
        claimed = asyncio.Event()
        self._look_after(directory, claimed, is_new=True)
        await claimed.wait()

    async def wake(self, request: WakeSandbox, sender: str) -> Done:
        if sandbox := self._sandboxes.get(request.sandbox):
            sandbox.wake()
        return Done()

    async def probe(self, request: ProbeSandbox, sender: str) -> RunStatus:
        """A sandbox counts as running until its end is in the log, since what it still has to report decides."""
        return RunStatus(status="running" if request.sandbox in self._sandboxes else "failed")

    async def open_tunnel(self, request: OpenTunnel, sender: str) -> Done:
        if sandbox := self._sandboxes.get(request.sandbox):
            return await sandbox.tunnels.open(request, sender)
        raise Unavailable("the sandbox's host is starting") if request.sandbox in self._sandboxes else not_ready()

    def _knows(self, sandbox: str) -> bool:
        return sandbox in self._sandboxes or sandbox in self._cleaning

    async def _report(self) -> None:
        capacity = self._context.settings.max_sandboxes
        report = ReportHost(host=self._context.id, machine=socket.gethostname(), capacity=capacity)
        orders = await self._bus.ask(report)
        self._is_draining, self._is_disabled = orders.draining, orders.disabled
        self._note_room()

    def _note_room(self) -> None:
        self._room_changed.set()
        self._spares.make_room()
        for _, _, sandbox in self._idle() if self._is_draining else ():
            sandbox.close("its host is being drained")

    def _room_for_spares(self) -> int:
        is_paused = self._is_draining or self._is_disabled
        return 0 if is_paused else self._context.settings.max_sandboxes - len(self._sandboxes)

    def _has_free_room(self) -> bool:
        return len(self._sandboxes) < self._context.settings.max_sandboxes

    def _idle(self) -> list[tuple[float, str, Sandbox]]:
        return [(since, name, box) for name, box in self._sandboxes.items() if box and (since := box.idle_since)]

    async def _make_room(self) -> None:
        deadline, most = time.monotonic() + WAIT_FOR_ROOM_SECONDS, self._context.settings.max_sandboxes
        while not self._has_free_room():
            if len(self._sandboxes) - len(self._evicted) >= most:
                if not (idle := self._idle()):
                    raise HandBack  # It has filled up since it asked for work.
                _, name, longest_idle = min(idle)
                self._evicted.add(name)
                longest_idle.close("its host needed the room")
            elif time.monotonic() >= deadline:
                raise HandBack
            else:
                await pause(self._room_changed, deadline - time.monotonic())

    def _look_after(self, directory: SandboxDirectory, claimed: asyncio.Event, *, is_new: bool) -> None:
        self._sandboxes[directory.sandbox] = None
        with structlog.contextvars.bound_contextvars(session=directory.session, sandbox=directory.sandbox):
            self._bus.connection.tasks.spawn(self._life(directory, claimed, is_new))

    async def _life(self, directory: SandboxDirectory, claimed: asyncio.Event, is_new: bool) -> None:
        name, delays, faults = directory.sandbox, backoff(0.1, 10), 0
        # Once it is given up, a probe finds it gone, and its callers are told.
        while directory.is_well_named and not (claimed.is_set() and faults >= MOST_FAULTS):
            try:
                await self._own(directory, claimed, is_new)
                break
            except Exception as error:
                # Even when fenced: a claim that a dead process of this host sent may have been taken late.
                log.warning("sandbox_interrupted", error=str(error), exc_info=not isinstance(error, Refusal))
                is_new, faults = False, faults + 1
                self._sandboxes[name] = None
                self._evicted.discard(name)
                await asyncio.sleep(next(delays))
        claimed.set()
        self._cleaning.add(name)
        for backend in self._context.backends.values():
            await backend.kill(name)
        del self._sandboxes[name]
        self._evicted.discard(name)
        self._room_changed.set()
        while not await directory.remove():
            log.warning("sandbox_not_removed")
            await asyncio.sleep(next(delays))
        self._cleaning.discard(name)

    async def _own(self, directory: SandboxDirectory, claimed: asyncio.Event, is_new: bool) -> None:
        """Returns when the sandbox is released, or is not this host's."""
        context, session = self._context, directory.session
        try:
            claim = ClaimSandbox(session=session, sandbox=directory.sandbox, host=context.id, owner=context.owner)
            lease = await self._bus.ask(claim, patience=None)
        except Refusal as refusal:
            if refusal.code == FENCED:
                return
            raise
        claimed.set()
        keys = await self._bus.ask(GetSessionKeys(session=session), patience=None)
        is_running = not is_new and directory.sandbox in await context.backends[lease.spec.backend].running()
        sandbox = Sandbox(context, directory, is_running, lease, keys, self._note_room, self._spares)
        self._sandboxes[directory.sandbox] = sandbox
        await sandbox.run()
