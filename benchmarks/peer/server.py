"""OpenHands's agent server on loopback, in an environment of its own, with made-up keys."""

import asyncio
import os
import signal
import socket
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import aiohttp
import platformdirs
from uv import find_uv_bin

from offshift_cli.demo.model import ScriptedModel

VERSION = "1.58.2"
PYTHON = "3.12"
ENVIRONMENT = platformdirs.user_cache_path("offshift") / "peers" / f"openhands-{VERSION}"
KEY = "made-up-key-for-the-benchmarks"
VARIABLES = {
    "OH_SESSION_API_KEYS_0": KEY,
    # It takes only a key whose SHA-256, in base64, has no + or /.
    "OH_SECRET_KEY": "made-up-secret-4",
    "OH_MAX_CONCURRENT_RUNS": "32",
    "OH_TELEMETRY_EXPORTER": "none",
    **dict.fromkeys(("OH_ENABLE_VSCODE", "OH_ENABLE_BROWSER", "OH_PRELOAD_TOOLS", "ANONYMIZED_TELEMETRY"), "false"),
    **dict.fromkeys(("LITELLM_LOCAL_MODEL_COST_MAP", "AWS_EC2_METADATA_DISABLED"), "True"),
    "DO_NOT_TRACK": "1",
}
CONVERSATIONS = "/api/conversations"


def install(python: str) -> None:
    if (installed := ENVIRONMENT / "installed").exists():
        return
    print(f"Installing OpenHands {VERSION} in {ENVIRONMENT}", flush=True)
    packages = [f"openhands-{part}=={VERSION}" for part in ("agent-server", "sdk", "tools")]
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", f"--python={python}", ENVIRONMENT], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", f"--python={ENVIRONMENT}", *packages], check=True)
    installed.touch()


class Peer:
    def __init__(self, directory: Path, model: ScriptedModel, api: aiohttp.ClientSession, port: int) -> None:
        self.directory, self.model, self.api, self._port = directory, model, api, port

    async def up(self) -> float:
        """The seconds that it took."""
        began = time.time()
        command = [
            ENVIRONMENT / "bin/python",
            "-m",
            "openhands.agent_server",
            "--host=127.0.0.1",
            f"--port={self._port}",
        ]
        variables = VARIABLES | {"HOME": str(self.directory), "PATH": os.defpath, "TMPDIR": str(self.directory)}
        with (self.directory / "log").open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.directory, env=variables, stdout=log, stderr=log, start_new_session=True
            )
        while self.process.poll() is None:
            with suppress(aiohttp.ClientError):
                await self.call("GET", "/ready")
                return time.time() - began
            await asyncio.sleep(0.02)
        raise RuntimeError((self.directory / "log").read_text()[-2000:])

    def down(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    async def call(self, method: str, path: str, body: object = None) -> Any:
        async with self.api.request(method, path, json=body, raise_for_status=True) as response:
            return await response.json()

    async def start(self, prompt: str | None = None, tools: tuple[str, ...] = ()) -> str:
        llm = {"model": "openai/gpt-4o", "base_url": f"{self.model.url}/v1", "api_key": self.model.key}
        body: dict[str, object] = {
            "agent": {"kind": "Agent", "llm": llm, "tools": [{"name": tool} for tool in tools]},
            "workspace": {"working_dir": str(self.directory / "work")},
            "autotitle": False,
        }
        if prompt:
            body["initial_message"] = _message(prompt) | {"run": True}
        return str((await self.call("POST", CONVERSATIONS, body))["id"])

    async def add_event(self, conversation: str, text: str) -> None:
        await self.call("POST", f"{CONVERSATIONS}/{conversation}/events", _message(text) | {"run": False})

    @asynccontextmanager
    async def watch(self, conversation: str) -> AsyncIterator[AsyncIterator[str]]:
        """Its stored events, from the first."""
        async with self.api.ws_connect(f"/sockets/session/{conversation}?after_seq=-1", max_msg_size=0) as frames:
            await frames.send_json({"type": "auth", "session_api_key": KEY})
            yield (frame.data async for frame in frames if '"durable"' in frame.data[:40])


def _message(text: str) -> dict[str, object]:
    return {"role": "user", "content": [{"type": "text", "text": text}]}


@asynccontextmanager
async def open_peer(directory: Path) -> AsyncIterator[Peer]:
    (directory / "work").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers={"X-Session-API-Key": KEY}) as api:
        with ScriptedModel(key=KEY) as model:
            peer = Peer(directory, model, api, port)
            try:
                await peer.up()
                yield peer
            finally:
                peer.down()
