"""`python -m offshift_sandboxes.shutdown` ends this state directory's sandboxes, once its services have stopped.

The next start saves the work of the turns that were running, and reports what became of them.
"""

import asyncio
import os
from contextlib import AsyncExitStack, suppress

from offshift_sandboxes.backends.catalogue import open_backends
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.booting.layer import Layer
from offshift_sandboxes.directory import SandboxDirectory
from offshift_sandboxes.identity import host_id, live_directory, spares_directory
from offshift_sandboxes.record import SHUT_DOWN_MARK


async def main() -> None:
    try:
        settings = BackendSettings()
    except ValueError:
        # A bad setting must not keep sandboxes alive. Without its engine, a container's processes are still killed.
        settings = BackendSettings.model_construct(docker_host=f"unix://{os.devnull}")
    async with AsyncExitStack() as resources:
        for backend in (await open_backends(host_id(), settings, resources)).values():
            await asyncio.gather(*map(backend.kill, await backend.running()))
    await asyncio.gather(*(Layer(path).unmount() for path in live_directory().glob("*")))
    for path in live_directory().glob("*"):
        with suppress(OSError):
            (path / SHUT_DOWN_MARK).touch()
    await asyncio.gather(*(SandboxDirectory(path).remove() for path in spares_directory().glob("*")))


if __name__ == "__main__":
    asyncio.run(main())
