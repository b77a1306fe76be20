"""`make demo`: the real Claude Code, in a real sandbox, mends a sample repository as a scripted model directs."""

import os
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from offshift_cli.demo import sample
from offshift_cli.demo.model import ScriptedModel

INTRODUCTION = """\
The real Claude Code program is about to fix a failing test, in a real sandbox.
The model is a script served on loopback, so this needs no key and costs nothing.
"""

ENDING = """
The fix is on a new branch, where `{test}` passes.
  Repository: {repository}
  Branch:     {branch}
  See it:     git -C {repository} diff main {branch}

On your own repository, with a real model:
  {offshift} key set anthropic
  {offshift} run PATH_OR_GIT_URL "Fix the failing test"
"""


def run_session(repository: Path) -> int:
    """Run the prompt on a stack of its own, and return the exit status."""
    with tempfile.TemporaryDirectory(prefix="offshift-") as home, ScriptedModel(secrets.token_hex()) as model:
        model.script(*sample.STEPS, marker=sample.PROMPT)
        # The person's settings could point the demo at their own server or model.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith("OFFSHIFT_") or name == "OFFSHIFT_AGENT_DIRECTORY"
        }
        environment = inherited | model.settings | {"OFFSHIFT_HOME": home, "OFFSHIFT_PORT": "0"}
        offshift = [sys.executable, "-m", "offshift_cli"]
        try:
            print(f'$ offshift run {repository} "{sample.PROMPT}"', flush=True)
            return subprocess.call([*offshift, "run", repository, sample.PROMPT], env=environment)
        finally:
            subprocess.call([*offshift, "down"], env=environment, stdout=subprocess.DEVNULL)


def passes_test(repository: Path, branch: str) -> bool:
    with tempfile.TemporaryDirectory() as checkout:
        sample.git(repository, "clone", "--quiet", f"--branch={branch}", ".", checkout)
        return subprocess.call(shlex.split(sample.TEST_COMMAND), cwd=checkout, stdout=subprocess.DEVNULL) == 0


def main() -> int | str:
    print(INTRODUCTION, flush=True)
    repository = Path(tempfile.mkdtemp(prefix="offshift-demo-"))
    sample.create(repository)
    if status := run_session(repository):
        return status
    branch = sample.git(repository, "for-each-ref", "--format=%(refname:short)", "refs/heads/offshift/")
    if not branch or not passes_test(repository, branch):
        return f"The demo failed: {repository} has no branch on which the test passes."
    beside_python = Path(sys.executable).with_name("offshift")
    offshift = "offshift" if shutil.which("offshift") else shlex.quote(os.path.relpath(beside_python))
    print(ENDING.format(test=sample.TEST_COMMAND, repository=repository, branch=branch, offshift=offshift), end="")
    return 0


if __name__ == "__main__":
    # The stack runs detached, so it must be stopped however the demo ends.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    sys.exit(main())
