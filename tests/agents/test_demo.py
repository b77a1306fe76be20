import os
import re
import subprocess
import sys
from pathlib import Path

from tests.harness import git


def test_the_demo_ends_with_a_branch_whose_test_passes_and_leaves_only_the_repository(tmp_path_factory):
    temporary = tmp_path_factory.mktemp("demo")
    environment = os.environ | {"TMPDIR": str(temporary), "OFFSHIFT_URL": "http://127.0.0.1:1"}
    demo = subprocess.run([sys.executable, "-m", "offshift_cli.demo"], env=environment, capture_output=True, text=True)

    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "The model is a script" in demo.stdout
    assert "run PATH_OR_GIT_URL" in demo.stdout
    repository = Path(re.search(r"Repository: +(\S+)", demo.stdout)[1])
    assert subprocess.call(["sh", "test.sh"], cwd=repository) == 1
    git(repository, "switch", re.search(r"Branch: +(offshift/\S+)", demo.stdout)[1])
    assert subprocess.call(["sh", "test.sh"], cwd=repository) == 0
    assert list(temporary.glob("offshift*")) == [repository]
    assert str(temporary) not in subprocess.check_output(["ps", "-eww", "-o", "args"], text=True)
