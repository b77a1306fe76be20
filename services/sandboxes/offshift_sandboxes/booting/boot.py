"""From a repository's address to a workspace that is ready. A restarted host skips what is done.

The first sandbox for some inputs runs the cached steps, is frozen as their prebuild, and starts again on top of it.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path

from pydantic import BaseModel

from offshift_chassis.git import GitFailure
from offshift_chassis.mirror import Start
from offshift_chassis.tasks import both
from offshift_contracts.boots import ProjectAccess
from offshift_contracts.ids import derived_id
from offshift_contracts.reports import BootPlanned, BootStepStarted, CheckedOut, SandboxReady
from offshift_contracts.values import Cause
from offshift_sandboxes import checkpoints
from offshift_sandboxes.agents.endings import describe_exit
from offshift_sandboxes.agents.install import InstallFailed, install, is_installed
from offshift_sandboxes.backends.runtime import sandbox_owner
from offshift_sandboxes.booting.plans import SUBMODULES, Plan, Step, missing_secrets, plan_of
from offshift_sandboxes.context import Context, Fatal, git_identity
from offshift_sandboxes.programs import JobFailed
from offshift_supervisor import layout
from offshift_supervisor.boot.plan import PlanError

# Below this, a checkout is about as quick as mounting a prebuild.
FILES_WORTH_A_PREBUILD = 1000


class StepFailed(Fatal):
    """The repository's own boot is at fault, so its checkout is worth mending."""


class CheckoutResult(BaseModel):
    files: int


class Boot:
    def __init__(self, context: Context) -> None:
        self._context, self._record, self._state = context, context.record, context.record.boot
        self._prebuilds, self._layer = context.host.prebuilds, context.directory.layer
        self._errand = context.lease.spec.errand
        self._runs_steps = not self._errand or self._errand.steps
        self._state.deadline = self._state.deadline or time.time() + context.host.settings.boot_seconds

    @asynccontextmanager
    async def time_limit(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._state.deadline - time.time()):
                yield
        except TimeoutError:
            limit = f"{self._context.host.settings.boot_seconds:g} seconds (OFFSHIFT_BOOT_SECONDS)"
            raise Fatal(Cause.BOOT_TIMEOUT, f"the boot took more than {limit}, and was at {self._state.step}") from None

    async def plan(self) -> dict[str, Path]:
        """Find what is to be booted. Returns what the sandbox is to see, read-only."""
        context, agent, settings = self._context, self._context.lease.spec.agent, self._context.host.settings
        mounts = {layout.OBJECTS: context.mirror.objects, **settings.mounts()}
        try:
            if not is_installed(agent, settings.agent_directory):
                self._step("install")
            if installed := await install(agent, settings.agent_directory):
                mounts[layout.AGENT] = installed.root
            if not self._record.start:
                self._step("checkout")
                await self._plan(*await both(self._find_start(), context.project_access(context.lease.sender)))
        except InstallFailed as error:
            raise Fatal(Cause.AGENT_START_FAILED, str(error)) from None
        except GitFailure as error:
            raise Fatal(error.failure.code, error.failure.message) from None
        return mounts

    async def lay_files(self) -> None:
        await self._fill_layer()
        self._context.directory.create(sandbox_owner())
        await checkpoints.hand_in(self._context)

    @contextmanager
    def building(self) -> Iterator[None]:
        """While this lasts, other sandboxes with the same inputs wait rather than run the same setup."""
        is_building = not self._record.ready and self._may_build and self._state.plan.building_steps
        with self._prebuilds.building(self._state.key) if is_building else nullcontext():
            yield

    async def run(self) -> bool:
        """The part that runs in the sandbox. False means that it is to be frozen, and run again."""
        context, state = self._context, self._state
        checkout = await self._check_out()
        if context.lease.checkpoint and "replanned" not in state.done:
            await self._plan_restored_work()
        plan = state.plan
        if self._first_time("planned"):
            self._report_plan()
        if not self._runs_steps:
            await self._set_aside_what_setup_made()
        else:
            if plan.building_steps and not state.is_prebuilt:
                await self._run_steps(plan.building_steps)
                await self._set_aside_what_setup_made()
            if self._may_build and (plan.building_steps or checkout.files >= FILES_WORTH_A_PREBUILD):
                return False
            await self._run_steps([step for step in plan.steps if not step.cached])
        self._record.ready, self._record.jobs, self._record.port = True, {}, self._app_port()
        sandbox, hosts = context.directory.sandbox, tuple(map(context.reporter.scrubber.scrub, self._record.hosts))
        context.reporter.report(SandboxReady(sandbox=sandbox, hosts=hosts, port=self._record.port))
        return True

    def freeze(self) -> None:
        """Once the sandbox is killed. If another was first, it carries on with its own files."""
        self._state.is_prebuilt = self._state.has_built = True
        self._state.is_laid = not self._prebuilds.adopt(self._state.key, self._layer, self._record.hosts)

    @property
    def _may_build(self) -> bool:
        state = self._state
        if self._context.lease.checkpoint or state.is_prebuilt or state.has_built:
            return False
        return self._runs_steps and self._prebuilds.has_room_for(state.key)

    async def _find_start(self) -> Start:
        context, lease = self._context, self._context.lease
        credential = await context.git_credential()
        if lease.checkpoint:
            return await context.mirror.ensure(lease.base, credential, lease.spec.ref)
        return await context.mirror.resolve(lease.spec.ref, credential)

    async def _plan(self, start: Start, access: ProjectAccess) -> None:
        context, state, spec = self._context, self._state, self._context.lease.spec
        state.settings = access.settings.model_dump(mode="json") if spec.project else None
        state.variables = access.variables | access.secrets
        try:
            state.plan = await plan_of(context.mirror, start.commit, state.settings)
        except PlanError as error:
            # Restored work may have mended the file, and a repair is there to mend it.
            if self._runs_steps and not context.lease.checkpoint:
                raise Fatal(Cause.SETUP_FAILED, str(error)) from None
        # Setup can run any file of its ref and can write any secret down, so other refs and rights get their own.
        family = derived_id(spec.repository, spec.project_id or "", start.ref, spec.backend, str(bool(access.secrets)))
        variables = json.dumps(state.variables, sort_keys=True)
        system = await context.backend.system_id(state.plan.image)
        inputs = derived_id(context.host.id, state.plan.inputs, system, variables)
        state.key, self._record.start = f"{family}-{inputs}", start

    async def _fill_layer(self) -> None:
        state, kept = self._state, self._errand and self._errand.checkout_of
        if state.is_laid:
            return
        await self._layer.clear()
        if kept:
            await self._context.host.kept.take(kept, self._layer)
        # A seed's work is there to be checked, so nothing that setup built from the code before it may be left.
        elif self._runs_steps and not (self._errand and self._errand.seed):
            if not state.has_built and self._prebuilds.is_building(state.key):
                self._step("prebuild")
                await self._prebuilds.built(state.key)
            hosts = self._prebuilds.hosts(state.key)
            state.is_prebuilt = hosts is not None
            if hosts is not None:
                self._record.hosts = hosts
                await self._prebuilds.lay_under(state.key, self._layer)

    async def _check_out(self) -> CheckoutResult:
        context, start, saved = self._context, self._record.start, self._context.lease.checkpoint
        author, sandbox = context.lease.author, context.directory.sandbox
        assert start and author
        arguments = {
            "start": asdict(start),
            "restore": saved and {"head": saved.head, "snapshot": saved.snapshot},
            "author": author.model_dump(),
        }
        try:
            result = await context.programs.result("checkout", arguments, git_identity(author), CheckoutResult)
        except JobFailed as error:
            raise Fatal(Cause.CLONE_FAILED, f"the checkout failed: {error}") from None
        if self._first_time("checked out"):
            context.reporter.report(CheckedOut(sandbox=sandbox, commit=start.commit, ref=start.ref))
        return result

    async def _plan_restored_work(self) -> None:
        state, saved = self._state, self._context.lease.checkpoint
        assert saved and self._record.start
        if saved.snapshot != self._record.start.commit or not state.plan.inputs:
            arguments = {"settings": state.settings, "commit": saved.snapshot}
            try:
                plan = await self._context.programs.result("plan", arguments, {}, Plan)
            except JobFailed as error:
                if self._runs_steps:
                    raise StepFailed(Cause.SETUP_FAILED, str(error)) from None
            else:
                state.is_prebuilt = state.is_prebuilt and plan.inputs == state.plan.inputs
                state.plan = plan.but(image=state.plan.image)
        state.done.append("replanned")

    def _report_plan(self) -> None:
        plan, reporter = self._state.plan, self._context.reporter
        if plan.steps and self._runs_steps:
            said = reporter.scrubber.scrub_json({"source": plan.source, "files": plan.files})
            steps, sandbox = tuple(step.name for step in plan.steps), self._context.directory.sandbox
            reporter.report(BootPlanned(sandbox=sandbox, steps=steps, prebuilt=self._state.is_prebuilt, **said))
        if self._runs_steps and (warning := missing_secrets(plan, self._state.variables, self._context.lease.spec)):
            reporter.warn(Cause.SECRET_MISSING, warning)
        for gap in plan.gaps:
            reporter.warn(Cause.WORKSPACE_INCOMPLETE, gap)

    async def _run_steps(self, steps: Sequence[Step]) -> None:
        context, author = self._context, self._context.lease.author
        assert author
        env = context.environment(self._state.variables, author)
        for step in steps:
            name = f"step {step.name}"
            if name not in self._record.jobs:
                self._step(step.name)
            if step.name == SUBMODULES:
                await self._fetch_submodules(name, step, env)
                continue
            program = await context.programs.run("step", step.job, env, name=name, shown=True, keep=step.keep)
            if program.status:
                cause = Cause.START_FAILED if step.name in ("start", "ready") else Cause.SETUP_FAILED
                raise StepFailed(cause, describe_exit(f"The {step.name} step", program.status, program.stderr))

    async def _fetch_submodules(self, name: str, step: Step, env: dict[str, str]) -> None:
        """The boot goes on without one, since much work needs none, and setup may have a key for it."""
        context = self._context
        program = await context.programs.run(
            "step", step.job | {"origin": context.lease.spec.repository}, env, name=name
        )
        if program.status:
            context.reporter.warn(Cause.WORKSPACE_INCOMPLETE, f"A submodule was not fetched. {program.stderr.strip()}")

    async def _set_aside_what_setup_made(self) -> None:
        program = await self._context.programs.run("after_setup", {}, {})
        if program.status:
            raise StepFailed(Cause.SETUP_FAILED, f"setup left the workspace unusable: {program.stderr.strip()}")

    def _app_port(self) -> int | None:
        with suppress(OSError, ValueError), self._context.directory.take_out("port") as file:
            if file and 0 < (port := int(file.read(5))) < 65536:
                return port
        return None

    def _first_time(self, what: str) -> bool:
        if what in self._state.done:
            return False
        self._state.done.append(what)
        return True

    def _step(self, name: str) -> None:
        if name != self._state.step:
            self._state.step = name
            self._context.reporter.report(BootStepStarted(sandbox=self._context.directory.sandbox, step=name))
