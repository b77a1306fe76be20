import aiohttp
import pytest
import uvloop
from aiohttp import web

from offshift_sandboxes.broker import Broker, Upstream
from tests.broker.inside import Inside, RecordingGuest


def pytest_asyncio_loop_factories():
    """The loop that services run on. Its transports differ from asyncio's in how they close."""
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture
def guest():
    return RecordingGuest()


@pytest.fixture
def private_hosts():
    return ["127.0.0.1"]


@pytest.fixture
async def upstream(resources, private_hosts):
    return await resources.enter_async_context(Upstream(private_hosts))


@pytest.fixture
async def inside(resources, guest, upstream, tmp_path):
    await resources.enter_async_context(Broker(tmp_path / "socket", guest, upstream))
    return await resources.enter_async_context(Inside(tmp_path / "socket"))


@pytest.fixture
async def http(resources, inside):
    return await resources.enter_async_context(aiohttp.ClientSession())


@pytest.fixture
def serve(resources):
    """`await serve(handler)` is the `127.0.0.1:port` of an HTTP server that lasts until the test ends."""

    async def start(handler):
        runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        resources.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"127.0.0.1:{runner.addresses[0][1]}"

    return start
