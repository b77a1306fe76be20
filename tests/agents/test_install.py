"""The real packages are installed for the other tests. Here a command stands in for the package client."""

import asyncio

import pytest

from offshift_sandboxes.agents.install import PACKAGES, InstallFailed, Package, install, is_installed


@pytest.fixture
def offer(monkeypatch):
    def offer(*command):
        monkeypatch.setitem(PACKAGES, "sample", Package(lambda *_: list(command), "sample", "1.0", "bin", "run"))

    return offer


async def test_sessions_that_start_together_install_once_and_any_user_can_run_it(offer, tmp_path):
    offer("sh", "-c", f"umask 077; mkdir bin docs; touch bin/run; chmod u+x bin/run; echo fetched >> {tmp_path}/log")
    directory = tmp_path / "agents"
    (installed,) = set(await asyncio.gather(*(install("sample", directory) for _ in range(4))))

    assert (tmp_path / "log").read_text() == "fetched\n"
    assert installed.program == ("/opt/offshift/agent/run",)
    assert [path.stat().st_mode & 0o777 for path in (installed.root, *installed.root.iterdir())] == [0o755, 0o755]
    assert [path for path in directory.iterdir() if path.is_dir()] == [installed.root]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["sh", "-c", "mkdir bin; touch bin/run; echo no network >&2; exit 1"], "no network"),
        (["true"], "the package has no program"),
        (["missing-client"], "needs missing-client"),
    ],
)
async def test_a_failed_install_says_why_and_leaves_nothing(offer, tmp_path, command, reason):
    offer(*command)
    with pytest.raises(InstallFailed, match=f"Could not install sample.*{reason}"):
        await install("sample", tmp_path)
    assert not is_installed("sample", tmp_path)
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]
