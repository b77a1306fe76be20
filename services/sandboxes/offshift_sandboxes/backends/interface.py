"""What a kind of sandbox does for its host. A sandbox outlives the process that started it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from offshift_contracts.values import Failure
from offshift_sandboxes.directory import SandboxDirectory


class StartFailed(Exception):
    pass


class EngineFault(Exception):
    """A container engine is away, or has refused."""


class Backend(Protocol):
    async def running(self) -> set[str]:
        """The ids of this host's sandboxes that exist, whoever started them."""

    async def system_id(self, image: str | None) -> str:
        """Changes when the programs in a sandbox do, which outdates what was built with them."""

    async def start(self, directory: SandboxDirectory, read_only: Mapping[str, Path], image: str | None) -> None:
        """Start the supervisor, with `directory.writable` and `read_only` mounted. Once killed, it may start again."""

    async def ended(self, directory: SandboxDirectory) -> Failure:
        """Wait until the sandbox dies or breaks a limit, and say why. One that is out of disk is killed at once."""

    async def broken_limit(self, directory: SandboxDirectory) -> Failure | None:
        """Look now, since a broken limit explains whatever has just gone wrong inside."""

    async def kill(self, sandbox: str) -> None:
        """Return once nothing of it is left."""

    def command(self, module: str, *arguments: str) -> list[str]:
        """What runs a module of `offshift_supervisor` inside."""
