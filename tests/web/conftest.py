import pytest

from tests.web.visiting import visiting


@pytest.fixture
async def visit():
    """`await visit(stack, person)` is a page of its own that is signed in; with no person, as the first admin.

    A script's error or a breach of the content security policy fails the test.
    """
    async with visiting() as visits:
        yield visits
