"""What each measure is given: a stack of its own, a client of its API, and repositories."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex, token_urlsafe
from tempfile import mkdtemp
from typing import NamedTuple

import aiohttp

from offshift_cli.demo.model import ScriptedModel
from tests.harness import Repository, Stack

SESSIONS = "/api/v1/sessions"
SETTLED = b'"offshift.session.prompt_settled.'
OUTPUT = b'"offshift.transcript.output.'
TICKER = Path(__file__).with_name("ticker.py")
# All else is as it comes. The largest measure needs more sandboxes than a host takes by default.
SETTINGS = {"agents": {"ticker": ["python3", TICKER.name]}, "max_sandboxes": 20, "max_spares": None}


class Figure(NamedTuple):
    name: str
    value: float
    unit: str


Figures = AsyncIterator[Figure]


@dataclass
class Bench:
    directory: Path
    stack: Stack
    model: ScriptedModel
    api: aiohttp.ClientSession

    def repository(self, files: Mapping[str, str] = {}) -> Repository:
        return Repository(Path(mkdtemp(dir=self.directory)), {TICKER.name: TICKER.read_text(), **files})

    async def project(self, secrets: int, files: Mapping[str, str] = {}) -> str:
        """Only with a secret is there anything to scrub."""
        name = f"p{token_hex(4)}"
        project = {"name": name, "settings": {"repository": self.repository(files).url}}
        await self.api.post("/api/v1/projects", json=project, raise_for_status=True)
        values = {f"SECRET_{number}": token_urlsafe(30) for number in range(secrets)}
        await self.api.patch(f"/api/v1/projects/{name}/secrets", json={"values": values}, raise_for_status=True)
        return name

    async def start(self, repository: Repository, prompt: str, agent: str = "shell", **body: str) -> str:
        return await self._post(SESSIONS, {"target": repository.url, "prompt": prompt, "agent": agent, **body})

    async def send(self, session: str, prompt: str, **body: str) -> str:
        return await self._post(f"{SESSIONS}/{session}/prompts", {"prompt": prompt, **body})

    async def _post(self, path: str, body: Mapping[str, str]) -> str:
        async with self.api.post(path, json=body) as response:
            assert response.status == 201, await response.text()
            return str((await response.json())["session"])

    @asynccontextmanager
    async def watch(self, session: str, after: int = 0) -> AsyncIterator["Watcher"]:
        async with self.api.get(f"{SESSIONS}/{session}/events?after={after}", raise_for_status=True) as response:
            yield Watcher(response.content)


class Watcher:
    """An SSE client that notes when lines arrive. It parses nothing meanwhile, as it shares the processors."""

    def __init__(self, content: aiohttp.StreamReader) -> None:
        self._content, self._unread, self._arrived_at = content, b"", 0.0
        self.arrivals: list[tuple[float, bytes]] = []

    async def until(self, marker: bytes) -> bytes:
        """Read up to the end of the next line that has `marker`, and return that line from there on."""
        while True:
            found = self._unread.find(marker)
            end = self._unread.find(b"\n", found) + 1 if found >= 0 else 0
            cut = end or self._unread.rfind(b"\n") + 1
            lines, self._unread = self._unread[:cut], self._unread[cut:]
            self.arrivals.append((self._arrived_at, lines))
            if end:
                return lines[found:]
            assert SETTLED not in lines, f"the prompt ended too soon: {lines[-2000:]!r}"
            chunk = await self._content.readany()
            self._arrived_at = time.time()
            assert chunk, "the event stream ended"
            self._unread += chunk

    async def completed(self) -> None:
        """No figure is taken from a prompt that failed."""
        line = await self.until(SETTLED)
        assert b'"outcome":"completed"' in line, line


@asynccontextmanager
async def open_bench(directory: Path) -> AsyncIterator[Bench]:
    with (
        ScriptedModel(key="made-up-key-for-the-benchmarks") as model,
        Stack(directory / "state", **SETTINGS, **model.settings) as stack,
    ):
        headers = {"Authorization": f"Bearer {stack.token}"}
        unlimited = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(stack.url, connector=unlimited, headers=headers, read_bufsize=2**22) as api:
            yield Bench(directory, stack, model, api)


async def median_of(name: str, once: Callable[[], Awaitable[float]], times: int = 5) -> Figure:
    """`once` returns seconds. It runs one time more, first, to fill caches."""
    await once()
    return Figure(name, 1000 * statistics.median([await once() for _ in range(times)]), "ms")


async def moment_when(condition: Callable[[], object]) -> float:
    async with asyncio.timeout(300):
        while not condition():
            await asyncio.sleep(0.001)
    return time.time()
