"""offshift as users get it: installed outside the checkout, with nothing set up."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path

import pytest
import uv
from packaging.requirements import Requirement

from tests.harness import Repository, Stack, git
from tests.stack.processes import processes_of

CHECKOUT = Path(__file__).parents[2]
LOCK = CHECKOUT / "requirements.lock"
# Every user can run this one, which is not so for an interpreter in someone's home.
SYSTEM_PYTHON = "/usr/bin/python3"

pytestmark = pytest.mark.timeout(600)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def outside():
    """Unlike `tmp_path`, a directory that other users can enter."""
    with tempfile.TemporaryDirectory(prefix="offshift-installed-") as directory:
        Path(directory).chmod(0o755)
        yield Path(directory)


def install(outside, source, python):
    """Install a copy of the checkout's files, and return the `offshift` command."""
    copy, environment = outside / "source", outside / "environment"
    for name in git(CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    if source == "wheel":
        run(uv.find_uv_bin(), "build", "--no-build-isolation", "--python", sys.executable, "-o", outside, copy)
        [package] = outside.glob("*.whl")
    else:
        for words in (["init"], ["add", "--all"], ["commit", "--message", "Release"]):
            git(copy, *words)
        package = f"git+{copy.as_uri()}"
    run(uv.find_uv_bin(), "venv", "--python", python, environment)
    options = ["--constraints", LOCK, "--build-constraints", LOCK]
    run(uv.find_uv_bin(), "pip", "install", "--python", environment, *options, package)
    shutil.rmtree(copy)
    return environment / "bin/offshift"


def large_repository(directory):
    """Real files of many kinds, and thousands of them: the packages that these tests run with."""
    repository = Repository(directory, {})
    libraries = Path(sysconfig.get_path("purelib"))
    for name in ("mypy", "faststream", "pygments", "psycopg", "pydantic", "fastapi"):
        shutil.copytree(libraries / name, repository.clone / name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    # Without root, the prebuild is a copy, which must also take what its owner may not read.
    setup = "mkdir ~/closed && echo kept > ~/closed/file && chmod 0 ~/closed/file ~/closed"
    repository.commit({"README.md": "# Large\n", ".offshift/setup.sh": setup})
    assert len(repository.files()) > 2000
    return repository


@pytest.mark.parametrize(("source", "user"), [("git", "self"), ("wheel", "nobody" if os.geteuid() == 0 else "self")])
def test_run_takes_a_large_repository_to_a_branch(outside, source, user):
    command = [install(outside, source, SYSTEM_PYTHON if user == "nobody" else sys.executable)]
    home = outside / "home"
    home.mkdir(mode=0o700)
    repository = large_repository(home / "work")
    stack = Stack(home / ".local/share/offshift", command=command)
    stack.environment = {"HOME": str(home), "PATH": "/usr/local/bin:/usr/bin:/bin", "OFFSHIFT_PORT": "0"}
    if user == "nobody":
        account = pwd.getpwnam(user)
        command[:0] = [
            shutil.which("setpriv"),
            f"--reuid={account.pw_uid}",
            f"--regid={account.pw_gid}",
            "--clear-groups",
        ]
        run("chown", "-R", f"{account.pw_uid}:{account.pw_gid}", home)

    prompt = "git mv pydantic models && git ls-files | wc -l > count.txt"
    prompt += " && chmod -R u+rX ~/closed && grep kept ~/closed/file"
    stack.cli("install", cwd=home, check=True)
    try:
        done = stack.cli("run", "work/remote.git", prompt, "--agent", "shell", "--json", cwd=home)
        assert done.returncode == 0, (done.stdout, done.stderr, stack.logs())
    finally:
        stack.cli("down", cwd=home, check=True)
    assert processes_of(stack.home) == {}

    run("chown", "-R", str(os.geteuid()), home / "work")
    branch = json.loads(done.stdout)["branch"]
    assert int(repository.read(branch, "count.txt")) == len(repository.files())
    assert repository.head(f"{branch}:models") == repository.head("main:pydantic")


def test_the_lock_pins_every_dependency_and_holds_no_address():
    pins = dict(line.split(" ;")[0].split("==") for line in LOCK.read_text().splitlines())
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert wanted.name in pins, "run `make lock`"
        assert pins[wanted.name] in wanted.specifier, "run `make lock`"
    assert "://" not in LOCK.read_text()
