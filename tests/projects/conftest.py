from types import SimpleNamespace

import pytest


@pytest.fixture
async def buses(connect):
    """The bus as each of the services that ask the projects service has it."""
    names = ("gateway", "sessions", "sandboxes", "publisher")
    return SimpleNamespace(**{name: (await connect(name)).bus for name in names})


@pytest.fixture
async def projects(buses, run_service):
    await run_service("projects")
    return buses
