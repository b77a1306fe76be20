"""`make demo`: the real Claude Code, in a real sandbox, mends a sample repository as a scripted model directs."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from offshift_cli.demo import sample
from offshift_cli.demo.console import command, own_stack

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


def passes_test(repository: Path, branch: str) -> bool:
    with tempfile.TemporaryDirectory() as checkout:
        sample.git(repository, "clone", "--quiet", f"--branch={branch}", ".", checkout)
        return subprocess.call(shlex.split(sample.TEST_COMMAND), cwd=checkout, stdout=subprocess.DEVNULL) == 0


def main() -> None:
    print(INTRODUCTION, flush=True)
    repository = Path(tempfile.mkdtemp(prefix="offshift-demo-"))
    sample.create(repository)
    with own_stack() as (console, model):
        model.script(*sample.STEPS, marker=sample.PROMPT)
        console.show("run", str(repository), sample.PROMPT)
    branch = sample.published_branch(repository)
    if not branch or not passes_test(repository, branch):
        sys.exit(f"The demo failed: {repository} has no branch on which the test passes.")
    print(ENDING.format(test=sample.TEST_COMMAND, repository=repository, branch=branch, offshift=command()), end="")


if __name__ == "__main__":
    main()
