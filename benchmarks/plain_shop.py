"""The sample shop outside any sandbox, for plain Playwright to use."""

import os
import socket
import sys
from asyncio import create_subprocess_exec
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL

from benchmarks.bench import moment_when
from offshift_cli.demo import shop


@asynccontextmanager
async def plain_shop(directory: Path) -> AsyncIterator[str]:
    """Its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shop.create(directory)
    environment = os.environ | {"PORT": str(port)}
    app = await create_subprocess_exec(sys.executable, "shop.py", cwd=directory, env=environment, stderr=DEVNULL)

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        await moment_when(is_listening)
        yield f"http://127.0.0.1:{port}"
    finally:
        app.kill()
        await app.wait()
