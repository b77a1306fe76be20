"""The demo's repository, and the script that mends it. It is shell code, which runs on any machine."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from offshift_cli.demo.script import Call, Run, Say, Step
from offshift_supervisor.layout import WORKSPACE

PROMPT = "Fix the failing test"
TEST_COMMAND = "sh test.sh"

FAULT, MEND = "tr ' ' '-'", "tr -s ' ' '-'"
FILES = {
    "slug.sh": f"""\
# Turns a title into the last part of a URL.
slug() {{
  printf '%s' "$1" | tr 'A-Z' 'a-z' | {FAULT}
}}
""",
    "test.sh": """\
. ./slug.sh

check() {
  [ "$(slug "$1")" = "$2" ] || { echo "FAIL: '$1' gave '$(slug "$1")', not '$2'"; exit 1; }
}

check 'Hello World' hello-world
check 'Night  Shift' night-shift
echo '2 tests passed'
""",
}

STEPS: tuple[Step, ...] = (
    Say("I will run the tests first."),
    Run(TEST_COMMAND),
    Call("Read", {"file_path": f"{WORKSPACE}/slug.sh"}),
    Say("Each space becomes a hyphen, so two spaces give two. `tr -s` squeezes them into one."),
    Call("Edit", {"file_path": f"{WORKSPACE}/slug.sh", "old_string": FAULT, "new_string": MEND}),
    Run(TEST_COMMAND),
    Say("A run of spaces now becomes one hyphen, and both tests pass."),
)


def git(repository: Path, *arguments: str) -> str:
    # The person's own settings, such as signing and hooks, are not for the sample.
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", str(repository), *arguments]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def create(repository: Path, files: Mapping[str, str] = FILES, message: str = "Add slug") -> None:
    for name, text in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    git(repository, "init", "--quiet", "--initial-branch=main")
    git(repository, "config", "user.name", "offshift demo")
    git(repository, "config", "user.email", "demo@example.com")
    git(repository, "add", ".")
    git(repository, "commit", "--quiet", f"--message={message}")


def published_branch(repository: Path) -> str:
    return git(repository, "for-each-ref", "--format=%(refname:short)", "refs/heads/offshift/")
