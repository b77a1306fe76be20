"""A reader goes through the manual, and types what its `sh` blocks say."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from offshift_cli.demo import sample
from offshift_cli.demo.model import ScriptedModel
from offshift_sandboxes.agents.install import default_directory
from tests.harness import git
from tests.manual.pages import PAGES, blocks

# What the reader types at any hidden prompt, so it is the model's key and the backup's passphrase.
TYPED = "made-up-text-for-every-prompt"
FILES = {".env": "SITE_NAME=Tea and more\nDATABASE_PASSWORD=made-up-password\n", "token.txt": "made-up-token\n"}
STANDS_FOR = {
    "SESSION": '"$(offshift list --json | jq -r .sessions[0].session)"',
    "https://github.com/acme/shop.git": "~/src/shop",
}
# Each command that is given no input of its own gets the typed text.
PRELUDE = f"""\
set -Eeo pipefail
trap 'echo "failed: $BASH_COMMAND"' ERR
offshift() {{
  if [ /dev/stdin -ef /dev/null ]; then command offshift "$@" <<< {TYPED}; else command offshift "$@"; fi
}}
"""


@pytest.fixture
def home(tmp_path):
    """The reader's home directory, with the repositories and files that the examples name."""
    for name in ("app", "shop"):
        sample.create(tmp_path / "src" / name)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    (tmp_path / ".ssh").mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / ".ssh/deploy_key"], check=True)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    return tmp_path


def script_of(page):
    parts = []
    for note, language, text in blocks(page):
        if note.startswith("file: "):
            parts.append(f"printf %s {shlex.quote(text)} > {note.removeprefix('file: ')}\n")
        elif language == "sh" and not note.startswith("not run: "):
            for placeholder, value in STANDS_FOR.items():
                text = text.replace(placeholder, value)
            parts.append(text)
    return "".join(parts)


def follow(page, home, environment):
    done = subprocess.run(
        ["bash", "-c", PRELUDE + script_of(page)],
        cwd=home,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, f"{page.name}:\n{done.stdout[-4000:]}"
    return done.stdout


def test_the_examples_work_in_the_order_of_the_manual(home, make_stack):
    with ScriptedModel(key=TYPED) as model:
        model.script(*sample.STEPS, marker=sample.PROMPT)
        stack = make_stack(up=False, anthropic_base_url=model.url, agent_directory=default_directory())
        restored = make_stack(up=False, home=home / "restored")
        path = f"{Path(sys.executable).parent}:{stack.environment['PATH']}"
        environment = stack.environment | {"HOME": str(home), "PATH": path, "no_proxy": "127.0.0.1"}
        printed = {page.stem: follow(page, home, environment) for page in PAGES}

    app = home / "src/app"
    changes = [git(app, "diff", "main", branch) for branch in sample.published_branch(app).split()]
    assert sum(sample.MEND in change for change in changes) == 3, "the README, getting started and A2A each fix it"
    for added in ("+A sample app.\n+It has tests.", "+Release on Fridays.", "+1.1"):
        assert sum(added in change for change in changes) == 1, added
    assert "TASK_STATE_COMPLETED" in printed["api"]
    assert "cart-total" in printed["evaluations"]
    assert len(restored.api.get("/api/v1/sessions").json()["sessions"]) == len(changes)
