import pytest

from tests.chaos.run import run_chaos


@pytest.mark.timeout(600)  # The run ends by itself when it makes no progress.
def test_every_promise_holds_while_each_process_is_killed_and_frozen(tmp_path):
    assert run_chaos(tmp_path, prompts=42, faults=14, seed=1) == []
