"""The kinds of sandbox by name."""

import resource
from contextlib import AsyncExitStack

from offshift_sandboxes.backends.bubblewrap import Bubblewrap
from offshift_sandboxes.backends.docker import Docker
from offshift_sandboxes.backends.interface import Backend
from offshift_sandboxes.backends.runtime import Runtime
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.identity import host_directory

# Each of a sandbox's connections takes two of its host's files, and the usual soft limit is 1,024.
OPEN_FILES = 65_536


async def open_backends(host: str, settings: BackendSettings, resources: AsyncExitStack) -> dict[str, Backend]:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    directory = host_directory()
    runtime = Runtime(directory / "runtime")
    return {
        "bubblewrap": Bubblewrap(host, runtime, directory, settings),
        "docker": Docker(host, runtime, directory, settings, resources),
    }
