from types import SimpleNamespace

import httpx
import pytest
import structlog

from offshift_gateway.front import build_front
from offshift_gateway.settings import GatewaySettings


class BrokenBus:
    async def ask(self, request):
        raise RuntimeError("a fault of ours")


@pytest.mark.parametrize("path", ["/api/v1/sessions/abc1", "/sessions/abc1/changes"])
async def test_a_failure_is_logged_with_its_session(path):
    front = build_front(BrokenBus(), None, None, SimpleNamespace(around=lambda app: app), GatewaySettings())
    headers = {"Authorization": "Bearer a", "Cookie": "offshift-sign-in-80=a"}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(front), headers=headers) as client:
        with pytest.raises(RuntimeError):
            await client.get(f"http://localhost{path}")
    # The server logs what the app raises, in the same task.
    assert structlog.contextvars.get_contextvars()["session"] == "abc1"
