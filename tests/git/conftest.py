from functools import partial

import pytest

from tests.git.workspaces import Workspace


@pytest.fixture
def open_workspace(tmp_path):
    return partial(Workspace.of, tmp_path)
