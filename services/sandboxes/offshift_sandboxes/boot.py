"""From a repository's address to a workspace that is ready. A restarted host skips what is done."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path

from pydantic import BaseModel

from offshift_chassis.mirror import GitFailure, Start
from offshift_contracts.reports import BootStepStarted, CheckedOut, SandboxReady
from offshift_contracts.values import Cause
from offshift_sandboxes import checkpoints
from offshift_sandboxes.agents.endings import describe_exit
from offshift_sandboxes.agents.install import InstallFailed, install, is_installed
from offshift_sandboxes.context import Context, Fatal, git_identity
from offshift_sandboxes.programs import SETUP, JobFailed
from offshift_supervisor import layout


class CheckoutResult(BaseModel):
    setup: bool


class Boot:
    def __init__(self, context: Context) -> None:
        self._context, self._record = context, context.record
        self._record.boot_deadline = self._record.boot_deadline or time.time() + context.host.settings.boot_seconds

    @asynccontextmanager
    async def time_limit(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout((self._record.boot_deadline or 0) - time.time()):
                yield
        except TimeoutError:
            limit = f"{self._context.host.settings.boot_seconds:g} seconds (OFFSHIFT_BOOT_SECONDS)"
            step = self._record.steps[-1]
            raise Fatal(Cause.BOOT_TIMEOUT, f"the boot took more than {limit}, and was at {step}") from None

    async def prepare(self) -> dict[str, Path]:
        """The part that runs on the host. Returns what the sandbox is to see, read-only."""
        context, agent = self._context, self._context.lease.spec.agent
        mounts = {layout.OBJECTS: context.mirror.objects}
        try:
            if not is_installed(agent, context.host.settings.agent_directory):
                self._step("install")
            if installed := await install(agent, context.host.settings.agent_directory):
                mounts[layout.AGENT] = installed.root
            self._step("checkout")
            self._record.start = self._record.start or await self._find_start()
        except InstallFailed as error:
            raise Fatal(Cause.AGENT_START_FAILED, str(error)) from None
        except GitFailure as error:
            raise Fatal(error.failure.code, error.failure.message) from None
        await checkpoints.hand_in(context)
        return mounts

    async def finish(self) -> None:
        """The part that runs in the sandbox."""
        context, record, saved = self._context, self._record, self._context.lease.checkpoint
        author, sandbox = context.lease.author, context.directory.sandbox
        assert record.start and author
        arguments = {
            "start": asdict(record.start),
            "restore": saved and {"head": saved.head, "snapshot": saved.snapshot},
            "author": author.model_dump(),
        }
        env = git_identity(author)
        try:
            checkout = await context.programs.result("checkout", arguments, env, CheckoutResult)
        except JobFailed as error:
            raise Fatal(Cause.CLONE_FAILED, f"the checkout failed: {error}") from None
        if SETUP not in record.steps:
            context.reporter.report(CheckedOut(sandbox=sandbox, commit=record.start.commit, ref=record.start.ref))
        if checkout.setup:
            self._step(SETUP)
            for job in (SETUP, "after_setup"):
                program = await context.programs.run(job, {}, env)
                if program.status:
                    raise Fatal(Cause.SETUP_FAILED, describe_exit(".offshift/setup.sh", program.status, program.stderr))
        record.ready, record.jobs = True, {}
        context.reporter.report(SandboxReady(sandbox=sandbox, hosts=tuple(record.hosts)))

    async def _find_start(self) -> Start:
        context, lease = self._context, self._context.lease
        credential = await context.git_credential()
        if lease.checkpoint:
            return await context.mirror.ensure(lease.base, credential, lease.spec.ref)
        return await context.mirror.resolve(lease.spec.ref, credential)

    def _step(self, name: str) -> None:
        if name not in self._record.steps:
            self._record.steps.append(name)
            self._context.reporter.report(BootStepStarted(sandbox=self._context.directory.sandbox, step=name))
