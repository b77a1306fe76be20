"""The client of an app's MCP endpoint, against the official server."""

import asyncio
import socket
from types import SimpleNamespace

import aiohttp
import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.applications import Starlette

from offshift_evaluations.runs import app_tools


def shop(**options):
    server = MCPServer("shop")

    @server.tool(name="cart.add")
    def add(count: int) -> str:
        """Add to the cart."""
        return f"{count} added\n\nthank you"

    return server.streamable_http_app(**options)


@pytest.fixture
async def tools_of(monkeypatch):
    """The tunnel is replaced by a plain connection."""
    monkeypatch.setattr(app_tools, "AppConnector", lambda bus, place: aiohttp.TCPConnector(family=socket.AF_INET))
    served = []

    def serve(app):
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        served.append((server, asyncio.create_task(server.serve([listener]))))
        place = SimpleNamespace(port=listener.getsockname()[1])
        return app_tools.AppTools(SimpleNamespace(ask=lambda request: asyncio.sleep(0, place)), "s")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield serve
        for server, task in served:
            server.should_exit = True
            await task


@pytest.mark.parametrize("options", [{}, {"json_response": True, "stateless_http": True}])
async def test_tools_are_listed_and_called(tools_of, options):
    tools = tools_of(shop(**options))
    [tool] = await tools.list()
    assert (tool.name, tool.description, tool.input_schema["required"]) == ("cart_add", "Add to the cart.", ["count"])
    good, bad = [await tools.call("cart_add", {"count": count}) for count in (2, "many")]
    assert (good.text, good.failed, bad.failed) == ("2 added\n\nthank you", False, True)


async def test_an_app_without_the_endpoint_has_no_tools(tools_of):
    assert await tools_of(Starlette()).list() == []
