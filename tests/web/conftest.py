import pytest
import pytest_asyncio

from tests.web.visiting import chromium, visits_in


def pytest_itemcollected(item):
    """The shared browser lives in the session's event loop, so its tests must too."""
    if "visit" in item.fixturenames:
        item.add_marker(pytest.mark.asyncio(loop_scope="session"), append=False)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared_browser():
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="session")
async def visit(shared_browser):
    """`await visit(stack, person)` is a page of its own that is signed in; with no person, as the first admin.

    A script's error or a breach of the content security policy fails the test.
    """
    async with visits_in(shared_browser) as visits:
        yield visits
