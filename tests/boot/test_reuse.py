"""`checkout` on a workspace that is there already: a copy of a prebuild, or what a failed boot left."""

import shutil
import subprocess

import pytest

from tests.git.workspaces import SETUP_STEP, Workspace
from tests.harness import wait_until

SETUP = """
mkdir -p .venv out; touch .venv/pyvenv.cfg; echo made | tee out/one lock.json > changes.txt
git config core.hooksPath .hooks
git add -A; git -c user.name=Builder commit -q --author='Builder <builder@example.com>' -m Setup; git tag by-setup
"""
FILES = {
    SETUP_STEP["path"]: SETUP,
    **dict.fromkeys(("lock.json", "changes.txt", "gone.txt", "kind"), "first\n"),
    "v1/version": "1\n",
    "v2/version": "2\n",
    "a.txt": "a\n",
    "b.txt": "b\n",
}
NEXT = {"changes.txt": "second\n", "gone.txt": None, "kind": None, "kind/new.txt": "new\n"}


@pytest.fixture
def repository(make_repository):
    return make_repository(FILES)


@pytest.fixture
async def prebuild(tmp_path, repository):
    workspace = await Workspace.of(tmp_path, repository)
    workspace.checkout(author={"name": "Builder", "email": "builder@example.com"})
    # As after any setup that takes a while: the files are older than the index.
    workspace.sh("git ls-files -z | xargs -0 touch -d 2020-01-01; git update-index --refresh")
    workspace.set_up()
    return workspace


async def test_a_prebuild_moves_to_the_new_commit_and_keeps_what_setup_made(repository, prebuild):
    tip = repository.commit(NEXT)
    repository.git("tag", "v2", tip)
    session = await prebuild.copied()
    assert session.checkout()["files"] == len(FILES) - 1

    assert session.sh("git rev-parse HEAD origin/main v2").split() == [tip] * 3
    assert session.sh("git tag; git config core.hooksPath; git fsck --no-progress") == "v2\n.hooks"
    assert session.sh("cat changes.txt kind/new.txt lock.json out/one").split() == ["second", "new", "made", "made"]
    assert not (session.path / "gone.txt").exists()
    assert session.checkpoint()["head"] == tip


async def test_nothing_names_the_builder(prebuild):
    session = await prebuild.copied()
    session.checkout()
    assert session.sh("git config --get-all user.email") == "requester@example.com"
    assert (
        session.sh("! grep -rli builder@ .git ~; ! git cat-file --batch-all-objects --batch | grep -a ^author.B") == ""
    )


async def test_the_same_commit_needs_no_git_and_may_be_on_another_branch(repository, prebuild):
    repository.git("branch", "other", "main")
    session = await prebuild.copied("other")
    path, session.environment["PATH"] = session.environment["PATH"], "/nowhere"
    session.checkout()
    session.environment["PATH"] = path
    assert session.sh("git branch --format='%(refname:short) %(objectname)'") == f"other {repository.head()}"


async def test_a_checkout_in_which_nothing_ran_is_a_prebuild_too(tmp_path, repository):
    session = await (await Workspace.of(tmp_path, repository)).copied()
    session.environment["PATH"] = "/nowhere"
    assert session.checkout()["files"] == len(FILES)


async def test_files_that_nobody_touched_are_not_read_again(repository, prebuild):
    repository.commit(NEXT)
    session = await prebuild.copied()
    # Only a git that read this file again would notice.
    session.sh("echo X > a.txt; touch -d 2020-01-01 a.txt ../changed")
    changed = (session.directory / "changed").stat().st_ctime_ns
    wait_until(lambda: session.home.touch() or session.home.stat().st_ctime_ns > changed)
    session.checkout()
    assert "a.txt" not in session.sh("git status --porcelain")
    assert session.checkpoint()["head"] == session.start.commit


@pytest.mark.parametrize(
    ("script", "changed"),
    [("mv a.txt b.txt", ["b.txt"]), ("cp -p a.txt b.txt", ["b.txt"]), ("rm -r v1; mv v2 v1", ["v1/version"])],
)
async def test_a_file_replaced_by_one_of_the_same_size_and_time_is_saved(prebuild, script, changed):
    session = await prebuild.copied()
    session.checkout()
    session.sh(script)
    session.checkpoint()
    assert session.sh(f"git show HEAD:{changed[0]}") == session.sh(f"cat {changed[0]}")
    assert set(changed) <= set(session.changed())


async def test_paused_work_is_restored_over_a_prebuild(prebuild):
    first = await prebuild.copied()
    first.checkout()
    first.sh("echo committed > a.txt; git commit -qm Mine a.txt; echo mine | tee out/one > new.txt; rm b.txt")
    saved = first.checkpoint(commit=False)

    second = await prebuild.copied()
    shutil.copy(first.bundle, second.bundle)
    second.checkout({name: saved[name] for name in ("head", "snapshot")})
    assert second.files() == first.files()
    assert second.sh("git rev-parse HEAD") == saved["head"]
    second.checkpoint()
    assert second.changed() == ["a.txt", "b.txt", "new.txt", "out/one"]


async def test_what_a_failed_setup_left_is_kept_and_is_not_the_agents_work(tmp_path, repository):
    failed = await Workspace.of(tmp_path, repository)
    with pytest.raises(subprocess.CalledProcessError):
        failed.run("step", step="setup", script=f"{SETUP}touch .git/index.lock; exit 1").check_returncode()
    repository.commit(NEXT)
    repair = await failed.copied()
    repair.checkout()
    repair.job("after_setup")
    repair.sh("grep -q made out/one; grep -q second changes.txt; echo mended > a.txt")
    repair.checkpoint()
    assert repair.changed() == ["a.txt"]
