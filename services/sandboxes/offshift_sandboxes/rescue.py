"""Saving the work of a turn whose sandbox has ended. A fresh sandbox over the same files takes the checkpoint."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

import structlog

from offshift_chassis.tasks import backoff, first_of
from offshift_contracts.reports import ErrorReported
from offshift_contracts.values import Cause, Checkpoint, Failure
from offshift_sandboxes import checkpoints
from offshift_sandboxes.backends.disk import room_for_files, written_bytes
from offshift_sandboxes.backends.interface import StartFailed
from offshift_sandboxes.backends.runtime import sandbox_owner
from offshift_sandboxes.broker.server import Broker
from offshift_sandboxes.context import Context
from offshift_sandboxes.directory import SandboxDirectory
from offshift_sandboxes.driver import Driver
from offshift_sandboxes.guest import SandboxGuest
from offshift_sandboxes.link import Link
from offshift_sandboxes.programs import JobFailed
from offshift_sandboxes.record import Record
from offshift_supervisor import layout

log = structlog.get_logger()

# Saving a file and restoring it each put three copies of it on the disk.
COPIES = 3
# A container engine that restarts ends its containers, and is away for a while.
STARTING_SECONDS = 60


def needs_rescue(record: Record, failure: Failure) -> bool:
    """Not if the agent never ran, or saving is what failed."""
    is_hopeless = failure.code in (Cause.AGENT_START_FAILED, Cause.CHECKPOINT_FAILED)
    return bool(record.turn and record.turn.begun and not record.ended and not is_hopeless)


class Rescue:
    def __init__(self, context: Context, driver: Driver, link: Link, save: Callable[[], None]) -> None:
        self._context, self._driver, self._link, self._save = context, driver, link, save
        self._checkpoint: Checkpoint | None = None

    async def run(self, failure: Failure) -> ErrorReported:
        """The sandbox's last report. A restarted host begins this again."""
        context, complaint = self._context, ""
        context.record.rescuing = failure
        self._driver.end_turn()
        self._driver.dismiss()
        self._link.start_over()
        self._save()
        try:
            async with asyncio.timeout(context.host.settings.boot_seconds):
                await self._in_fresh_sandbox()
        except TimeoutError:
            complaint = checkpoints.too_slow(context)
        except Exception as error:
            log.warning("rescue_failed", error=str(error), exc_info=not isinstance(error, JobFailed | StartFailed))
            complaint = str(error)
        if self._checkpoint:
            remark = context.record.jobs["checkpoint"].stderr.strip()
        else:
            remark = f"the work was not saved: {complaint}"
        failure = context.reporter.failure(failure.code, f"{failure.message}\n{remark}".rstrip())
        sandbox = context.directory.sandbox
        return ErrorReported(sandbox=sandbox, failure=failure, fatal=True, checkpoint=self._checkpoint)

    async def _in_fresh_sandbox(self) -> None:
        context, directory, link = self._context, self._context.directory, self._link
        await context.backend.kill(directory.sandbox)
        await directory.forget_run()
        if not await directory.layer.open_again():
            raise JobFailed("the workspace is gone from its host")
        directory.create(sandbox_owner())
        directory = replace(directory, excused_bytes=await written_bytes(directory))

        async def watch() -> None:
            raise JobFailed((await context.backend.ended(directory)).message)

        async with Broker(directory.broker_socket, SandboxGuest(context, self._driver, link), context.host.upstream):
            await self._start(directory)
            await first_of(self._take(), watch(), link.run(self._driver.on_frame, context.reporter.room))

    async def _start(self, directory: SandboxDirectory) -> None:
        context, deadline = self._context, time.monotonic() + STARTING_SECONDS
        mounts = {layout.OBJECTS: context.mirror.objects}
        delays = backoff(0.1, 2)
        while True:
            try:
                return await context.backend.start(directory, mounts, context.record.boot.plan.image)
            except StartFailed as error:
                if time.monotonic() > deadline:
                    raise
                log.info("rescue_waits", error=str(error))
                await asyncio.sleep(next(delays))

    async def _take(self) -> None:
        """No more than can be restored, or every later sandbox of the session would break the disk limit too."""
        context, limits = self._context, self._context.host.limits
        most = limits.sandbox_disk_bytes // COPIES
        room = min(room_for_files(context.directory, limits) // (COPIES + 1), context.host.settings.checkpoint_bytes)
        self._checkpoint = await checkpoints.take(context, commit=True, room={"changed": room, "all": most})
