"""A sandbox that is booted before anyone asks, as a copy of one that has just booted well.

It runs none of the repository's steps or hooks, and reaches nothing. It is in memory only, until a session takes it.
"""

import asyncio
import os
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from offshift_chassis.tasks import first_of
from offshift_contracts.access import GetSessionKeys
from offshift_contracts.boots import BootSettings
from offshift_sandboxes.agents.catalogue import agent_type
from offshift_sandboxes.backends.bubblewrap import Bubblewrap
from offshift_sandboxes.booting.boot import Boot
from offshift_sandboxes.broker.server import Broker
from offshift_sandboxes.context import Context
from offshift_sandboxes.directory import SandboxDirectory
from offshift_sandboxes.driver import Driver
from offshift_sandboxes.guest import SandboxGuest
from offshift_sandboxes.launching import launch_of
from offshift_sandboxes.link import Link
from offshift_sandboxes.model_key import ModelKey
from offshift_sandboxes.programs import Programs
from offshift_sandboxes.record import BootRecord, Record
from offshift_sandboxes.reporter import Reporter
from offshift_supervisor import layout

READY_FILE = "ready"


def suits_a_spare(context: Context) -> bool:
    """A project's new session, whose boot starts no app and no companion."""
    lease, plan = context.lease, context.record.boot.plan
    is_plain = lease.spec.project and not (lease.checkpoint or lease.spec.errand)
    return bool(is_plain) and isinstance(context.backend, Bubblewrap) and all(step.cached for step in plan.steps)


def shape_of(context: Context) -> object:
    """All that decides what a boot makes. The host's own settings do too, and last as long as its spares."""
    lease, state = context.lease, context.record.boot
    planned = (context.record.start, state.settings, state.variables, state.plan, state.key)
    borrowed = (context.host.prebuilds.hosts(state.key), _inode(context.mirror.objects))
    return lease.spec, lease.sender, lease.author, lease.hosts, planned, borrowed


def _inode(path: Path) -> int | None:
    """A sandbox goes on seeing a directory that was deleted, and not the one that was made in its place."""
    try:
        return path.stat().st_ino
    except OSError:
        return None


class Spare:
    def __init__(self, original: Context, directory: SandboxDirectory) -> None:
        self.original, self.directory, self.shape = original, directory, shape_of(original)
        host, state = original.host, original.record.boot
        planned = BootRecord(settings=state.settings, variables=state.variables, plan=state.plan, key=state.key)
        self._record = record = Record(start=original.record.start, boot=planned)
        self._link: Link = Link(record, lambda: self._link.saved())
        reporter = Reporter(directory.sandbox, record, host.settings.output_bytes)
        self._context = replace(
            original,
            directory=directory,
            record=record,
            reporter=reporter,
            programs=Programs(record, self._link, reporter, original.backend),
            model_key=ModelKey(host.bus, GetSessionKeys(session=directory.session)),
        )
        self._driver = Driver(self._context)
        self.guest = SandboxGuest(self._context, self._driver, self._link, is_spare=True)
        self._broker = Broker(directory.broker_socket, self.guest, host.upstream)
        self._resources = AsyncExitStack()
        self._frames: asyncio.Task[None] | None = None
        self._jobs = record.jobs
        """A record forgets them once it is ready."""
        self._is_ready = False

    @property
    def is_usable(self) -> bool:
        return self._is_ready and not (self.is_ending or self._record.reports)

    @property
    def is_ending(self) -> bool:
        return bool(self._frames and (self._frames.done() or self._frames.cancelling()))

    async def live(self) -> None:
        """Until it is spoilt or cancelled. Nothing of it is left then, unless a session has taken it."""
        context, boot = self._context, Boot(self._context)
        async with self._resources:
            self._resources.push_async_callback(self.directory.remove)
            self._resources.push_async_callback(context.backend.kill, self.directory.sandbox)
            self.directory.path.mkdir(parents=True)
            mounts = await boot.plan()
            await boot.lay_files()
            if self._record.boot.plan.building_steps and not self._record.boot.is_prebuilt:
                return
            await self._resources.enter_async_context(self._broker)
            await context.backend.start(self.directory, mounts, None)
            await first_of(self._boot_and_wait(boot), self._watch_process(), self._read_frames())

    def hand_over(self, taker: Context) -> Broker:
        """Its files, processes and orders become the taker's. So does its broker, which is open."""
        assert isinstance(taker.backend, Bubblewrap) and self._frames
        self._frames.cancel()
        self._driver.save()
        taker.backend.rename(self.directory, taker.directory)
        taker.directory.replace_with(self.directory)
        ours, theirs = self._record, taker.record
        theirs.frames, theirs.ordered, theirs.orders = ours.frames, ours.ordered, ours.orders
        theirs.jobs, theirs.agent, theirs.hosts = self._jobs, ours.agent, ours.hosts
        theirs.boot.is_prebuilt, theirs.boot.has_built = ours.boot.is_prebuilt, True
        self._resources.pop_all()
        return self._broker

    async def _read_frames(self) -> None:
        self._frames = asyncio.current_task()
        await self._link.run(self._driver.on_frame, self._context.reporter.room)

    async def _watch_process(self) -> None:
        await self._context.backend.ended(self.directory)

    async def _boot_and_wait(self, boot: Boot) -> None:
        context, record = self._context, self._record
        async with boot.time_limit():
            if not await boot.run():
                return
        context.reporter.confirm(len(record.reports))
        project = BootSettings.model_validate(record.boot.settings)
        if context.lease.author and not project.mcp_servers and self._starts_quietly():
            env = context.environment(record.boot.variables, context.lease.author)
            self._driver.start_ahead(await launch_of(context, project, ""), env)
        self._is_ready = True
        (self.directory.path / READY_FILE).touch()
        # Whatever there is to report, such as a host that it was refused, would be missing from a session's log.
        while not record.reports:
            context.reporter.due.clear()
            await context.reporter.due.wait()

    def _starts_quietly(self) -> bool:
        """Whether the agent can wait for its prompt, and would run no hook or server of the repository's."""
        names = agent_type(self._context.lease.spec.agent).start_up_files
        roots = [self.directory.writable[place] for place in (layout.WORKSPACE, layout.HOME)]
        return names is not None and not any(_may_exist(root, name) for root in roots for name in names)


def _may_exist(root: Path, name: str) -> bool:
    """No link is followed."""
    return (root / Path(name).parts[0]).is_symlink() or os.path.lexists(root / name)
