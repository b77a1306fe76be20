"""One leased sandbox: it boots, runs the turns that it is assigned, and reports until it is released."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

import structlog

from offshift_chassis.blobs import SessionBlobs
from offshift_chassis.sealing import Seal
from offshift_chassis.tasks import first_of
from offshift_contracts.access import GetSessionKeys, SessionKeys
from offshift_contracts.hosting import Lease
from offshift_contracts.message import Event
from offshift_contracts.problems import Refusal
from offshift_contracts.reports import ErrorReported, SandboxClosed
from offshift_contracts.values import Cause
from offshift_sandboxes.assignments import Assignments
from offshift_sandboxes.backends.interface import StartFailed
from offshift_sandboxes.booting.boot import Boot, StepFailed
from offshift_sandboxes.booting.spares import Spares
from offshift_sandboxes.broker.server import Broker
from offshift_sandboxes.context import Context, Fatal, HostContext
from offshift_sandboxes.directory import SandboxDirectory
from offshift_sandboxes.driver import Driver
from offshift_sandboxes.guest import SandboxGuest
from offshift_sandboxes.link import Link
from offshift_sandboxes.model_key import ModelKey
from offshift_sandboxes.programs import Programs
from offshift_sandboxes.record import Record, RecordFile
from offshift_sandboxes.reporter import Reporter
from offshift_sandboxes.rescue import Rescue, needs_rescue
from offshift_sandboxes.tunnels import Tunnels
from offshift_sandboxes.turns import TurnRun

log = structlog.get_logger()

# How long a turn that broke a limit has to hand over what it has printed.
LAST_WORDS_SECONDS = 30


class Sandbox:
    def __init__(
        self,
        host: HostContext,
        directory: SandboxDirectory,
        is_running: bool,
        lease: Lease,
        keys: SessionKeys,
        on_idle: Callable[[], None],
        spares: Spares,
    ) -> None:
        self._spares = spares
        self._host, self._directory, self._is_running = host, directory, is_running
        self._backend = backend = host.backends[lease.spec.backend]
        seal = Seal(keys.seal)
        self._file = RecordFile(directory.path, seal)
        saved = self._file.load()
        self._is_forgotten = saved is None and (lease.reported > 0 or is_running)
        self._may_take_spare = saved is None
        self._record = record = saved or Record()
        self._reporter = reporter = Reporter(directory.sandbox, record, host.settings.output_bytes)
        reporter.confirm(lease.reported)
        self._link = Link(record, self._save)
        self._programs = Programs(record, self._link, reporter, backend)
        blobs = SessionBlobs(host.bus, directory.session, seal)
        model_key = ModelKey(host.bus, GetSessionKeys(session=directory.session, provider=lease.spec.provider))
        self._context = Context(host, directory, backend, lease, record, reporter, self._programs, blobs, model_key)
        self._driver = Driver(self._context)
        self._guest = SandboxGuest(self._context, self._driver, self._link)
        self._assignments = Assignments(self._context, self._driver, self._save, on_idle)
        self.tunnels = Tunnels(self._context)

    @property
    def idle_since(self) -> float | None:
        """None while it has work, or someone is using its app."""
        return None if self.tunnels.are_in_use else self._assignments.idle_since

    def wake(self) -> None:
        self._reporter.due.set()

    def close(self, reason: str) -> None:
        """End an idle sandbox. A turn that is on its way here goes to the session's next one."""
        self._assignments.close(reason)

    async def run(self) -> None:
        """Returns when the sandbox is released. If cancelled, it leaves the sandbox running for the next owner."""
        living = asyncio.create_task(self._live())
        try:
            await self._assignments.follow()
        finally:
            living.cancel()
            self._host.pacing.forget(self._directory.sandbox)
            self._spares.discard_copies_of(self._context)
            await asyncio.wait([living])

    def _save(self) -> None:
        self._driver.save()
        try:
            self._file.save(self._record)
        except OSError as error:
            # The sandbox can still tell its caller. A host that restarts now must not trust an older record.
            self._file.discard()
            if not self._record.ended:
                self._end(self._fatal(Cause.SANDBOX_LOST, f"the host could not write to its disk: {error.strerror}"))
        else:
            self._link.saved()

    async def _live(self) -> None:
        if self._record.ended:
            return
        try:
            last: Event = await self._work()
        except Fatal as error:
            last = self._fatal(error.code, str(error))
        except StartFailed as error:
            last = self._fatal(Cause.SANDBOX_START_FAILED, str(error))
        except Refusal as refusal:
            last = self._fatal(refusal.code, refusal.detail)
        except Exception as error:
            log.exception("sandbox_failed")
            last = self._fatal(Cause.SANDBOX_LOST, f"the host could not go on with the sandbox: {error}")
        if isinstance(last, ErrorReported) and needs_rescue(self._record, last.failure):
            last = await Rescue(self._context, self._driver, self._link, self._save).run(last.failure)
        if not self._record.ended:
            self._end(last)

    def _end(self, last: Event) -> None:
        self._record.ended = True
        self._reporter.report(last)

    def _fatal(self, code: str, message: str) -> ErrorReported:
        return ErrorReported(sandbox=self._directory.sandbox, failure=self._reporter.failure(code, message), fatal=True)

    def _closed(self, reason: str) -> SandboxClosed:
        turn = None if self._is_forgotten else self._record.finished_turn
        return SandboxClosed(sandbox=self._directory.sandbox, turn=turn, reason=reason)

    async def _work(self) -> SandboxClosed:
        record = self._record
        if self._is_forgotten:
            return self._closed("the sandbox's machine was restarted")
        if record.rescuing:
            raise Fatal(record.rescuing.code, record.rescuing.message)
        if record.ordered and not self._is_running:
            reason = "the sandbox ended while its host was stopped"
            if record.turn:
                raise Fatal(Cause.SANDBOX_LOST, reason)
            return self._closed(reason)
        await self._require_model_key()
        try:
            await self._boot_and_take_turns(Boot(self._context))
        except StepFailed:
            # Before the failure is told, since that is what starts a repair.
            if self._context.lease.spec.project:
                await self._backend.kill(self._directory.sandbox)
                await self._host.kept.keep(self._directory.session, self._directory.layer)
            raise
        return self._closed(self._assignments.closing or "")

    async def _require_model_key(self) -> None:
        """Without one nothing boots. A turn that is under way fails, and still saves its work."""
        try:
            await self._context.model_key.renew()
        except Refusal as refusal:
            if not self._record.ready:
                raise
            self._driver.end_turn(failure=refusal.failure, kill_all=True)

    async def _boot_and_take_turns(self, boot: Boot) -> None:
        is_running = self._is_running
        while True:
            mounts = broker = None
            if not is_running:
                async with boot.time_limit():
                    mounts = await boot.plan()
                    if not (broker := self._take_spare()):
                        await boot.lay_files()
            with boot.building():
                await self._run_supervisor(boot, None if broker else mounts, broker)
                if self._record.ready:
                    return
                await self._backend.kill(self._directory.sandbox)
                await self._directory.forget_run()
                self._link.start_over()
                boot.freeze()
                self._save()
            is_running = False

    def _take_spare(self) -> Broker | None:
        """Returns its broker. A host that dies in here finds no record, and the session gets another sandbox."""
        spare = self._spares.take(self._context) if self._may_take_spare else None
        self._may_take_spare = False
        self._spares.make_room()
        if not spare:
            return None
        self._file.discard()
        broker = spare.hand_over(self._context)
        self._driver.load()
        self._guest = spare.guest
        self._guest.serve(self._context, self._driver, self._link)
        self._save()
        return broker

    async def _run_supervisor(self, boot: Boot, mounts: dict[str, Path] | None, taken: Broker | None) -> None:
        """Each supervisor has a broker of its own, so that no connection of one is taken for the next one's."""
        broker = taken or Broker(self._directory.broker_socket, self._guest, self._host.upstream)
        async with AsyncExitStack() as opened:
            if taken:
                opened.push_async_exit(broker)
            else:
                await opened.enter_async_context(broker)
            if mounts:
                self._save()
                async with boot.time_limit():
                    await self._backend.start(self._directory, mounts, self._record.boot.plan.image)
            frames = self._link.run(self._driver.on_frame, self._reporter.room)
            with self.tunnels.through(broker):
                await first_of(self._take_turns(boot), self._watch_process(), frames)

    async def _take_turns(self, boot: Boot) -> None:
        if not self._record.ready:
            try:
                async with boot.time_limit():
                    if not await boot.run():
                        return
            except Fatal as error:
                limit = await self._backend.broken_limit(self._directory)
                raise (Fatal(limit.code, limit.message) if limit else error) from None
            self._spares.copy(self._context)
        assigned = self._assignments
        while True:
            await self._programs.until(lambda: assigned.closing or assigned.next_turn() or assigned.is_stop_owed())
            if assigned.is_stop_owed():
                self._record.stopped_turn = self._record.finished_turn
                self._programs.kill(None)
                self._driver.dismiss()
                continue
            if assigned.closing or not (turn := assigned.next_turn()):
                return
            run = TurnRun(self._context, self._driver, turn)
            assigned.obey_stop()
            await run.run()

    async def _watch_process(self) -> None:
        failure = await self._backend.ended(self._directory)
        if failure.code == Cause.SANDBOX_LIMIT:
            self._driver.end_turn(failure=failure, kill_all=True)
            deadline, name = time.monotonic() + LAST_WORDS_SECONDS, self._directory.sandbox
            while self._record.turn and time.monotonic() < deadline and name in await self._backend.running():
                await asyncio.sleep(0.2)
        raise Fatal(failure.code, failure.message)
