"""The kinds of sandbox by name."""

from contextlib import AsyncExitStack

from offshift_sandboxes.backends.bubblewrap import Bubblewrap
from offshift_sandboxes.backends.interface import Backend
from offshift_sandboxes.backends.runtime import Runtime
from offshift_sandboxes.settings import SandboxesSettings


async def open_backends(host: str, settings: SandboxesSettings, resources: AsyncExitStack) -> dict[str, Backend]:
    runtime = Runtime(settings.host_directory / "runtime")
    return {"bubblewrap": Bubblewrap(host, runtime, settings.home)}
