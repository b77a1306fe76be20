"""Sandboxes as containers. Each is noted on disk first, so a host with no notes never needs its engine."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import structlog

from offshift_contracts.values import Cause, Failure
from offshift_sandboxes.backends.cgroups import Cgroup, own_cgroups
from offshift_sandboxes.backends.container import ENTRY, UNFIT, describe_container
from offshift_sandboxes.backends.interface import EngineFault, StartFailed
from offshift_sandboxes.backends.libraries import copy_libraries, own_loader
from offshift_sandboxes.backends.limits import LimitWatch, LimitWatches
from offshift_sandboxes.backends.processes import kill_tagged, tagged_processes
from offshift_sandboxes.backends.runtime import Runtime, python_command
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.directory import SandboxDirectory
from offshift_supervisor import layout

if TYPE_CHECKING:
    from offshift_sandboxes.backends.engine import Engine

log = structlog.get_logger()

HOST_LABEL, SANDBOX_LABEL, SESSION_LABEL = "offshift.host", "offshift.sandbox", "offshift.session"
LIBRARIES = f"{layout.PYTHON}/system"
RETRY_SECONDS = 0.5
# The name goes into the path of a request.
IMAGE_NAME = re.compile(r"(?!.*\.\.)[A-Za-z0-9][A-Za-z0-9_.:/@-]{0,499}")


class Docker:
    def __init__(
        self, host: str, runtime: Runtime, directory: Path, settings: BackendSettings, resources: AsyncExitStack
    ) -> None:
        self._host, self._runtime, self._settings, self._resources = host, runtime, settings, resources
        self._tag, self._libraries, self._notes = (
            f"offshift-container:{host}",
            directory / "libraries",
            directory / "containers",
        )
        self._notes.mkdir(parents=True, exist_ok=True)
        self._loader, self._copying = own_loader(), asyncio.Lock()
        self._python = python_command(self._loader and Path(LIBRARIES, self._loader.name), LIBRARIES)
        self._watches = LimitWatches(settings, self._cgroup)

    @cached_property
    def _engine(self) -> "Engine":
        from offshift_sandboxes.backends.engine import Engine

        engine = Engine(self._settings.docker_host)
        self._resources.push_async_callback(engine.aclose)
        return engine

    def command(self, module: str, *arguments: str) -> list[str]:
        return [*self._python, "-m", module, *arguments]

    async def running(self) -> set[str]:
        """While the engine is away, all that may be running."""
        if not (noted := {note.name for note in self._notes.iterdir()}):
            return set()
        unwatched = noted - self._watches.keys()
        try:
            states = await self._engine.states(f"{HOST_LABEL}={self._host}", SANDBOX_LABEL)
        except EngineFault:
            return noted
        alive = {sandbox for sandbox, state in states.items() if state in ("running", "paused")}
        for sandbox in unwatched - alive:
            if sandbox not in self._watches:
                await self.kill(sandbox)
        return alive

    async def system_id(self, image: str | None) -> str:
        return str((await self._image(image))["Id"])

    async def _image(self, name: str | None) -> Mapping[str, Any]:
        name = name or self._settings.docker_image
        if not IMAGE_NAME.fullmatch(name):
            raise StartFailed(f"{name[:200]!r} is not the name of an image")
        try:
            return await self._engine.image(name)
        except EngineFault as error:
            raise StartFailed(str(error)) from None

    async def start(self, directory: SandboxDirectory, read_only: Mapping[str, Path], image: str | None) -> None:
        sandbox, built = directory.sandbox, await self._image(image)
        labels = {HOST_LABEL: self._host, SANDBOX_LABEL: sandbox, SESSION_LABEL: directory.session}
        command = [*self._python, "-c", ENTRY, f"{self._tag}:{sandbox}"]
        try:
            mounts = self._runtime.read_only(directory, read_only) | await self._library_mount()
            await self.kill(sandbox)
            self._watches.of(directory, is_new=True)
            (self._notes / sandbox).touch()
            description = describe_container(built, command, labels, mounts, directory.writable, self._settings)
            await self._engine.start(self._name(sandbox), description)
        except EngineFault as error:
            raise StartFailed(str(error)) from None

    async def broken_limit(self, directory: SandboxDirectory) -> Failure | None:
        return await self._watches.of(directory).broken()

    async def ended(self, directory: SandboxDirectory) -> Failure:
        watch = self._watches.of(directory)
        failure = await watch.until(self._death(directory.sandbox, watch))
        if watch.is_out_of_disk:
            await self._stop(directory.sandbox)
        return failure

    async def kill(self, sandbox: str) -> None:
        """If the engine is away, the note stays, and a later sweep removes the container."""
        self._watches.pop(sandbox, None)
        if not (note := self._notes / sandbox).exists():
            return
        try:
            await self._engine.remove(self._name(sandbox))
            note.unlink(missing_ok=True)
        except EngineFault as error:
            log.info("container_not_removed", sandbox=sandbox, error=str(error))
            await self._stop(sandbox)

    async def _stop(self, sandbox: str) -> None:
        with suppress(PermissionError):
            await kill_tagged(self._tag, sandbox)

    async def _death(self, sandbox: str, watch: LimitWatch) -> Failure:
        while True:
            try:
                out_of_memory, said = await self._engine.wait(self._name(sandbox))
                break
            except EngineFault as error:
                # A container can outlive its engine. Only one that was seen from here is known not to have.
                if watch.meter and not tagged_processes(self._tag)[sandbox]:
                    return watch.failure_from(str(error))
                await asyncio.sleep(RETRY_SECONDS)
        if said.startswith(UNFIT):
            return Failure(code=Cause.SANDBOX_START_FAILED, message=said[:1000])
        return watch.memory_failure() if out_of_memory else watch.failure_from(said)

    def _name(self, sandbox: str) -> str:
        return f"offshift-{self._host}-{sandbox}"

    def _cgroup(self, sandbox: str) -> Cgroup | None:
        """The engine tells of neither a refused fork nor, reliably, of a child that was killed for its memory."""
        for pid in tagged_processes(self._tag)[sandbox]:
            with suppress(OSError):
                return Cgroup.among(own_cgroups(pid))
        return None

    async def _library_mount(self) -> dict[str, Path]:
        if not self._loader:
            return {}
        async with self._copying:
            return {LIBRARIES: await asyncio.to_thread(copy_libraries, self._libraries, self._loader)}
