import pytest

from offshift_contracts.ids import new_id
from tests.bots import world


@pytest.fixture
def driver(bots, bot_stack):
    return bots.drivers["github"]


@pytest.fixture
def github(driver):
    return driver.stand_in


@pytest.fixture
def host(github, bot_stack, make_repository):
    """`host()` is a new private repository on the stand-in, and a project of the same name."""

    def make(files=None, *, settings=None, **traits):
        hosted = github.host(f"r{new_id()}", make_repository(files), **traits)
        world.add_project(bot_stack, hosted.name, hosted, **settings or {})
        return hosted

    return make
