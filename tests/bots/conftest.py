from contextlib import ExitStack
from typing import NamedTuple

import pytest

from tests.bots import world
from tests.harness import Repository, Stack

FILES = {
    "shop": {"README.md": "# Shop\n"},
    "broken": {".offshift/setup.sh": "echo 'no libfoo here' >&2\nexit 3\n"},
}


class Bots(NamedTuple):
    stack: Stack
    drivers: dict
    repositories: dict


def platforms_of(item):
    """A test in a platform's folder or with its name as a parameter needs that bot; any other test needs all."""
    named = {item.path.parent.name, getattr(item, "callspec", None) and item.callspec.params.get("driver")}
    return named & set(world.PLATFORMS) or set(world.PLATFORMS)


@pytest.fixture(scope="session")
def bots(request, tmp_path_factory, model):
    """One stack for all bots' tests. Each bot has its own process, which a test may kill."""
    users = [item for item in request.session.items if "bots" in item.fixturenames]
    directory = tmp_path_factory.mktemp("bots")
    repositories = {name: Repository(directory / name, files) for name, files in FILES.items()}
    with ExitStack() as opened:
        names = sorted(set().union(*map(platforms_of, users)))
        drivers = {name: opened.enter_context(world.make_driver(name, repositories)) for name in names}
        settings = {name: value for driver in drivers.values() for name, value in world.settings_of(driver).items()}
        stack = opened.enter_context(Stack(directory / "state", separate=True, **model.settings, **settings))
        world.furnish(stack, repositories, drivers.values())
        yield Bots(stack, drivers, repositories)


@pytest.fixture
def bot_stack(bots):
    """The stack, for a test that fails if any bot sent what its platform would refuse."""
    yield bots.stack
    violations = [found for driver in bots.drivers.values() for found in driver.stand_in.violations]
    for driver in bots.drivers.values():
        driver.stand_in.violations.clear()
    assert not violations


@pytest.fixture(params=world.PLATFORMS)
def driver(request, bots, bot_stack):
    return bots.drivers[request.param]
