"""A host's spare sandboxes: which to make, which a session may take, and when each goes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import structlog

from offshift_chassis.tasks import first_of
from offshift_contracts.boots import GetProjectAccess
from offshift_contracts.ids import new_id
from offshift_contracts.problems import Refusal
from offshift_sandboxes.booting.layer import Layer
from offshift_sandboxes.booting.spare import Spare, shape_of, suits_a_spare
from offshift_sandboxes.context import Context, HostContext
from offshift_sandboxes.directory import SandboxDirectory
from offshift_sandboxes.identity import spares_directory

log = structlog.get_logger()

# The session that has just booted starts its own agent first.
DELAY_SECONDS = 1
CHECK_SECONDS = 5


class Spares:
    """One lasts no longer than its original, since a host may ask only about the sessions that are leased to it."""

    def __init__(self, host: HostContext, free_room: Callable[[], int]) -> None:
        self._host, self._free_room, self._directory = host, free_room, spares_directory()
        self._directory.mkdir(exist_ok=True)
        self._spares: dict[Spare, asyncio.Task[None]] = {}
        """The oldest first."""
        self._names: set[str] = set()
        """Also of those that are being removed."""

    @property
    def layers(self) -> list[Layer]:
        return [Layer(path) for path in self._directory.iterdir()]

    def knows(self, sandbox: str) -> bool:
        return sandbox in self._names

    def take(self, taker: Context) -> Spare | None:
        """One that is just what this boot would make. The caller has it handed over before it next waits."""
        for spare in self._like(taker):
            if not suits_a_spare(taker) or spare.shape != shape_of(taker):
                self._discard(spare)
            elif spare.is_usable:
                self._discard(spare)
                return spare
        return None

    def copy(self, original: Context) -> None:
        if self._host.settings.max_spares and suits_a_spare(original):
            for older in self._like(original):
                if older.shape == shape_of(original):
                    older.original = original
                    return
                self._discard(older)
            spare = Spare(original, SandboxDirectory(self._directory / f"{original.directory.session}-{new_id()}"))
            self._names.add(spare.directory.sandbox)
            task = self._spares[spare] = self._host.bus.connection.tasks.spawn(self._life(spare))
            task.add_done_callback(lambda _: self._forget(spare))
            self.make_room()

    def make_room(self) -> None:
        while len(self._spares) > max(0, min(self._host.settings.max_spares, self._free_room())):
            self._discard(next(iter(self._spares)))

    def discard_copies_of(self, original: Context) -> None:
        for spare in [spare for spare in self._spares if spare.original is original]:
            self._discard(spare)

    async def remove_strays(self) -> None:
        """Those of an earlier process."""
        for directory in map(SandboxDirectory, list(self._directory.iterdir())):
            if not self.knows(directory.sandbox):
                await directory.remove()

    def _like(self, context: Context) -> list[Spare]:
        """Those for the same person and kind of session."""
        wanted = (context.lease.spec, context.lease.sender)
        same = [spare for spare in self._spares if (spare.original.lease.spec, spare.original.lease.sender) == wanted]
        return [] if context.lease.checkpoint else same

    def _discard(self, spare: Spare) -> None:
        life = self._spares.pop(spare)
        if not spare.is_ending:
            life.cancel()

    def _forget(self, spare: Spare) -> None:
        self._spares.pop(spare, None)
        self._names.discard(spare.directory.sandbox)

    async def _life(self, spare: Spare) -> None:
        structlog.contextvars.clear_contextvars()
        await asyncio.sleep(DELAY_SECONDS)
        try:
            await first_of(spare.live(), self._until_outdated(spare), asyncio.sleep(self._host.settings.spare_seconds))
        except Exception as error:
            # Its words may hold a secret, and a real boot would tell them to its session.
            log.warning("spare_failed", error=type(error).__name__)

    async def _until_outdated(self, spare: Spare) -> None:
        """A session checks for itself. This is so that a secret that was removed does not linger in a spare."""
        with suppress(Refusal):
            while True:
                await asyncio.sleep(CHECK_SECONDS)
                lease, state = spare.original.lease, spare.original.record.boot
                session, spec = spare.original.directory.session, lease.spec
                request = GetProjectAccess(
                    session=session, project=spec.project, person=lease.sender, secrets=spec.secrets
                )
                access = await self._host.bus.ask(request)
                now = (access.settings.model_dump(mode="json"), access.variables | access.secrets)
                if not access.may_run or now != (state.settings, state.variables):
                    return
