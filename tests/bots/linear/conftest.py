import json

import pytest

from offshift_linear.api import open_api
from offshift_linear.platform import Linear
from offshift_linear.settings import LinearSettings
from tests.bots.linear.driver import settings_for
from tests.bots.linear.stand_in import LinearStandIn


@pytest.fixture
def workspace(monkeypatch):
    """A stand-in of the test's own, which the environment points at."""
    with LinearStandIn() as stand_in:
        for name, value in settings_for(stand_in).items():
            monkeypatch.setenv(f"OFFSHIFT_{name.upper()}", value if isinstance(value, str) else json.dumps(value))
        yield stand_in
    assert not stand_in.violations


@pytest.fixture
async def linear(workspace):
    settings = LinearSettings()
    async with open_api(settings) as api:
        yield Linear(api, settings)


@pytest.fixture
def thread(workspace):
    return workspace.new_session("SHOP")
