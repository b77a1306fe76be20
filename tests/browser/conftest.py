import pytest

from tests.browser.scene import FILES, booted_lab, scene_on
from tests.harness import Repository


@pytest.fixture(scope="session")
def lab_repository(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("lab"), FILES)


@pytest.fixture
def lab(stack, lab_repository):
    with booted_lab(stack, lab_repository) as lab:
        yield lab


@pytest.fixture
async def scene(stack, lab):
    async with scene_on(stack, *lab) as scene:
        yield scene
