import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from offshift_chassis.git import GitError, GitFailure
from offshift_chassis.scrub import Scrubber
from offshift_publisher import diff, secrets
from offshift_publisher.scratch import ScratchSpace
from tests.git.workspaces import BRANCH, NO_KEY
from tests.harness import git
from tests.harness.repository import GIT_SETTINGS

SECRET = "hunter2/hunter2"
KINDS = {
    "working clone": "git clone -q $FROM target; echo mine > target/a.txt",
    "empty": "git init -q target",
    "SHA-256": "git init -q --object-format=sha256 target; git -C target commit -q --allow-empty -m Start",
    "empty SHA-256": "git init -q --bare --object-format=sha256 target",
    "shallow": "git clone -q --depth=1 file://$FROM target",
    "partial": "git -C $FROM config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$FROM target",
    "detached": "git clone -q $FROM target; git -C target checkout -q HEAD~",
    "linked worktree": "git clone -q $FROM first; git -C first worktree add -q ../target",
    "submodule and LFS": """
        git clone -q $FROM target; cd target; git -c protocol.file.allow=always submodule -q add $FROM module
        echo 'version https://git-lfs.github.com/spec/v1' > big.bin; echo '*.bin filter=lfs -text' > .gitattributes
        git add -A; git commit -qm More""",
}


@pytest.fixture
def repository(make_repository):
    repository = make_repository({"a.txt": "old\n"})
    repository.commit({"a.txt": "a\n"})
    return repository


@pytest.fixture
async def workspace(repository, open_workspace):
    return await open_workspace(repository)


@pytest.mark.parametrize("making", KINDS.values(), ids=KINDS)
async def test_every_kind_of_repository_gets_the_change_and_nothing_else(tmp_path, repository, open_workspace, making):
    place = tmp_path / 'it\'s "odd": é $HOME %41'
    place.mkdir()
    environment = os.environ | GIT_SETTINGS | {"FROM": repository.url}
    subprocess.run(["bash", "-ec", making], cwd=place, env=environment, check=True)
    target = place / "target"
    workspace = await open_workspace(target)
    for name in ("one", "two"):
        workspace.sh(f"echo x > {name}")
        assert await workspace.publish() == git(target, "rev-parse", BRANCH)
    new = f"{workspace.start.commit}..{BRANCH}" if workspace.start.commit else BRANCH
    assert git(target, "log", "--format=", "--name-status", new).split() == ["A", "two", "A", "one"]
    assert not (target / "one").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a repository for another user")
@pytest.mark.parametrize("mode", [0o755, 0o700], ids=["within reach", "out of reach"])
async def test_what_root_pushes_belongs_to_the_repositorys_owner(repository, open_workspace, mode):
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(mode)
        target = shutil.copytree(repository.clone, Path(parent, "theirs"))
        subprocess.run(["chown", "-R", "4321:4321", target], check=True)
        workspace = await open_workspace(target)
        workspace.sh("echo x > x")
        assert await workspace.publish() == (target / ".git/refs/heads" / BRANCH).read_text().strip()
        assert {path.stat().st_uid for path in target.rglob("*")} == {4321}


@pytest.mark.parametrize("checking_out", [("checkout", BRANCH), ("worktree", "add", "../linked", BRANCH)])
async def test_a_checked_out_branch_is_not_moved(repository, open_workspace, checking_out):
    git(repository.clone, "config", "receive.denyCurrentBranch", "updateInstead")
    workspace = await open_workspace(repository.clone)
    workspace.sh("echo x > x")
    tip = await workspace.publish()
    git(repository.clone, *checking_out)
    workspace.sh("echo y > y")
    with pytest.raises(GitFailure, match="checked out"):
        await workspace.publish()
    assert git(repository.clone, "rev-parse", BRANCH) == tip


@pytest.mark.parametrize("others", [{}, {"theirs": "x"}], ids=["alone", "with someone's push"])
@pytest.mark.parametrize(
    ("rewrite", "files"),
    [
        ("echo other > one; git rm -q two; git commit -qa --amend -m Amended", {"one": "other\n"}),
        ("git reset -q --hard HEAD~", {"one": "1\n"}),
        ("git reset -q --hard origin/main", {}),
    ],
)
async def test_rewritten_work_replaces_what_was_published_without_force(repository, workspace, others, rewrite, files):
    workspace.sh("echo 1 > one; git add one; git commit -qm One; echo 2 | tee one > two")
    before = await workspace.publish()
    if others:
        before = repository.commit(others, branch=BRANCH)
    workspace.sh(rewrite)
    await workspace.publish()
    assert {name: repository.read(BRANCH, name) for name in repository.files(BRANCH)} == {
        "a.txt": "a\n"
    } | files | others
    assert before in repository.log(BRANCH, "%H")


async def test_a_conflict_is_refused_until_the_agent_has_merged(repository, workspace):
    workspace.sh("echo one > a.txt")
    await workspace.publish()
    theirs = repository.commit({"a.txt": "theirs\n"}, branch=BRANCH)
    workspace.sh("echo mine > a.txt")
    with pytest.raises(GitFailure, match=f"(?s)conflict with this work in: a.txt.*merge origin/{BRANCH}"):
        await workspace.publish()
    assert await workspace.mirror.branch_tip(BRANCH, NO_KEY) == theirs
    workspace.job("merge", branch=BRANCH, commit=theirs)
    workspace.sh(f"! git merge origin/{BRANCH}; echo both > a.txt")
    await workspace.publish()
    assert repository.read(BRANCH, "a.txt") == "both\n"


@pytest.mark.parametrize(
    ("leak", "place"),
    [
        (f"printf '\\0%3000s{SECRET}' > binary", "binary"),
        (f"echo {SECRET} > 'x y'; git add 'x y'; git commit -qm Add; git rm -q 'x y'", "x y"),
        (f"git commit -q --allow-empty -m 'Use {SECRET}'", r"the message or author of commit \w+"),
        (f"mkdir hunter2; cp a.txt {SECRET}", "the name of a new file"),
        (f"mkdir hunter2; echo {SECRET} > {SECRET}", r"\[redacted\], the name of a new file"),
    ],
)
async def test_a_secret_is_refused_until_no_commit_holds_it(repository, workspace, monkeypatch, leak, place):
    monkeypatch.setattr(secrets, "CHUNK_BYTES", 7)
    workspace.sh(f"echo x > kept; {leak}")
    with pytest.raises(GitFailure, match=f"is in {place}, so") as refusal:
        await workspace.publish([SECRET])
    assert (refusal.value.failure.code, repository.branches()) == ("secret_in_change", ["main"])
    assert SECRET not in str(refusal.value)
    workspace.sh(str(refusal.value).split("`")[1] + "; rm -rf binary hunter2")
    await workspace.publish([SECRET])
    assert repository.files(BRANCH) == ["a.txt", "kept"]


async def test_a_secret_on_a_line_that_its_file_had_stops_nothing(make_repository, open_workspace):
    repository = make_repository({"compose.yaml": "image: postgres\n", "postgres/init.sql": "-- postgres\n"})
    workspace = await open_workspace(repository)
    workspace.sh("echo 'restart: always' >> compose.yaml; echo 'SELECT 1;' >> postgres/init.sql")
    await workspace.publish(["postgres"])
    assert repository.read(BRANCH, "compose.yaml") == "image: postgres\nrestart: always\n"
    workspace.sh("echo 'password: postgres' >> compose.yaml; echo 'SELECT 2;' >> postgres/init.sql")
    with pytest.raises(GitFailure, match=r"is in compose\.yaml, so"):
        await workspace.publish(["postgres"])


async def test_a_malformed_object_reaches_neither_the_repository_nor_the_mirror(repository, workspace):
    tree = r"printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a.txt) | git mktree"
    bad = workspace.sh(f"git commit-tree -p HEAD -m Bad $({tree})")
    workspace.sh(f"git reset -q --soft {bad}")
    with pytest.raises(GitError, match="hasDotgit"):
        await workspace.publish()
    for place in (repository.path, workspace.mirror.objects.parent):
        assert bad not in git(place, "cat-file", "--batch-all-objects", "--batch-check")


async def test_a_sweep_takes_only_what_nobody_is_using(tmp_path, workspace):
    space = ScratchSpace(tmp_path / "space")
    (tmp_path / "space/left/objects").mkdir(parents=True)
    async with space.over(workspace.mirror, "sha1") as scratch:
        await space.sweep()
        assert scratch.path.is_dir()
    await space.sweep()
    assert list((tmp_path / "space").iterdir()) == []


async def patch_of(workspace, **options):
    head = workspace.checkpoint()["head"]
    async with ScratchSpace(workspace.directory / "space").over(workspace.mirror, "sha1") as scratch:
        with workspace.bundle.open("rb") as bundle:
            await scratch.unbundle(bundle)
        return await diff.patch(scratch, workspace.start.commit, head, Scrubber([SECRET]), **options)


async def test_a_patch_leaves_binary_files_out_if_one_has_a_secret_or_they_do_not_fit(workspace, monkeypatch):
    monkeypatch.setattr(diff, "PATCH_BYTES", 20_000)
    for script, is_whole in (
        (r"printf '\0fine'", True),
        (rf"printf '\0{SECRET}'", False),
        (r"printf '\0'; head -c 30000 /dev/urandom", False),
    ):
        workspace.sh(f"({script}) > binary; echo text > later")
        patch = await patch_of(workspace, binary=True)
        assert (b"GIT binary patch" in patch, patch.endswith(b"+text\n")) == (is_whole, True)


async def test_a_patch_is_scrubbed_and_cut_at_its_limit(workspace, monkeypatch):
    monkeypatch.setattr(diff, "PATCH_BYTES", 20_000)
    workspace.sh(f"yes {SECRET} | head -n 5000 > long")
    patch = (await patch_of(workspace)).decode()
    assert "+[redacted]" in patch
    assert "hunt" not in patch
    assert patch.endswith("and the limit is 20,000]\n")
    assert len(patch) < 20_100
