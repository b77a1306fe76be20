import pytest

from tests.browser.scene import FILES, scene_on


@pytest.fixture
async def scene(stack, make_repository):
    async with scene_on(stack, make_repository(FILES)) as scene:
        yield scene
