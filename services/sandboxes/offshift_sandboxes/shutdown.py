"""`python -m offshift_sandboxes.shutdown` ends this state directory's sandboxes, once its services have stopped.

The next start reports what became of them.
"""

import asyncio
from contextlib import AsyncExitStack

from offshift_sandboxes.backends.catalogue import open_backends
from offshift_sandboxes.identity import host_id
from offshift_sandboxes.layer import Layer
from offshift_sandboxes.settings import SandboxesSettings


async def main() -> None:
    settings = SandboxesSettings()
    async with AsyncExitStack() as resources:
        for backend in (await open_backends(host_id(), settings, resources)).values():
            await asyncio.gather(*map(backend.kill, await backend.running()))
    await asyncio.gather(*(Layer(path).unmount() for path in settings.live_directory.glob("*")))


if __name__ == "__main__":
    asyncio.run(main())
