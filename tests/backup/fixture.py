"""Stores that every later version must open. `python -m tests.backup.fixture` writes that of today's format.

A store names its repository by a path, so its stack runs where `/srv` is a directory of the test's own.
"""

import os
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import patch

from offshift_cli.stack.backups.archive import FORMAT
from tests.harness import Repository, Stack, wait_until

STORES = Path(__file__).with_name("stores")
FIRST_FORMAT = STORES / "format-1.backup"
REPOSITORY = "/srv/shop/remote.git"
SECRET = "made-up-secret-of-the-fixture"
SCENARIOS = """
scenarios:
- key: home
  title: The shop greets
  steps:
  - {do: expect_text, value: Welcome}
"""


def make_repository(directory):
    """With the same commit every time."""
    with patch.dict(os.environ, dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T00:00:00Z")):
        return Repository(directory / "shop", {"README.md": "# Shop\n"})


def start(stack, directory):
    elsewhere = ["bwrap", "--dev-bind", "/", "/", "--bind", directory, "/srv", "--unshare-uts", "--hostname", "server"]
    subprocess.run(
        [*elsewhere, *stack.command, "up", "--detach"], env=stack.environment, check=True, capture_output=True
    )


def fill(stack, directory):
    stack.cli("project", "add", "shop", f"file://{REPOSITORY}", "--agent", "shell", check=True)
    stack.cli("user", "add", "tester", check=True)
    stack.cli("secret", "set", "shop", "SHOP_KEY", input=SECRET, check=True)
    (directory / "scenarios.yaml").write_text(SCENARIOS)
    stack.cli("scenario", "import", "shop", directory / "scenarios.yaml", check=True)
    for prompt, outcome in (("echo saved > work.txt; echo written", "completed"), ("exit 3", "failed")):
        session = stack.start("shop", prompt)
        assert stack.wait(session)["outcome"] == outcome


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        make_repository(directory)
        stack = Stack(directory / "state", idle_seconds=1)
        try:
            start(stack, directory)
            fill(stack, directory)
            for session in stack.api.get("/api/v1/sessions").json()["sessions"]:
                wait_until(lambda session=session: stack.events(session["session"], "sandbox_released"))
        finally:
            stack.down()
        STORES.mkdir(exist_ok=True)
        print(stack.cli("backup", "--unencrypted", STORES / f"format-{FORMAT}.backup", check=True).stdout)


if __name__ == "__main__":
    main()
