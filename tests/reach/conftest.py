import pytest
import uvloop

from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from tests.reach.support import FILES


def pytest_asyncio_loop_factories():
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture
def join(resources):
    """`await join(stack, "browser")` is that stack's bus, as that service has it."""

    async def join(stack, name):
        return (await resources.enter_async_context(connected(name, Settings(nats_url=stack.nats_url)))).bus

    return join


@pytest.fixture
def repository(make_repository):
    return make_repository(FILES)
