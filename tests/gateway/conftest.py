from contextlib import ExitStack

import httpx
import pytest

from offshift_cli.stack.local import local_token
from offshift_cli.stack.ports import reserve_port


@pytest.fixture
async def sessions(run_service):
    await run_service("projects")
    return await run_service("sessions")


@pytest.fixture
async def api(sessions, run_service, monkeypatch):
    """The API of services in this process. There is no sandbox host, so a prompt stays queued until it is stopped."""
    with ExitStack() as held:
        port = reserve_port("127.0.0.1", 0, held)
        monkeypatch.setenv("OFFSHIFT_PORT", str(port))
        monkeypatch.setenv("OFFSHIFT_CALLBACK_HOSTS", "127.0.0.1")
        await run_service("gateway")
        headers = {"Authorization": f"Bearer {local_token()}"}
        url = f"http://127.0.0.1:{port}/api/v1"
        async with httpx.AsyncClient(base_url=url, headers=headers, timeout=30, trust_env=False) as client:
            yield client


@pytest.fixture
def start(api):
    """`await start(prompt="…")` is the reply to a request for a new session."""

    async def start(**body):
        response = await api.post("/sessions", json={"target": "/no/where", "prompt": "true", "agent": "shell"} | body)
        assert response.status_code == 201, response.text
        return response.json()

    return start
