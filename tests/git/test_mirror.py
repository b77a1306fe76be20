import asyncio
import os
import shutil
import socket

import pytest

from offshift_chassis import mirror as mirror_module
from offshift_chassis.git import GitFailure
from offshift_chassis.mirror import Mirror
from tests.git.workspaces import NO_KEY
from tests.harness import git


@pytest.fixture
def mirror_of(tmp_path):
    return lambda repository: Mirror(tmp_path / "mirrors", str(repository))


async def failure_of(work):
    with pytest.raises(GitFailure) as caught:
        await work
    return caught.value.failure


async def test_every_way_to_name_a_commit(make_repository, mirror_of):
    repository = make_repository()
    first, second = repository.head(), repository.commit({"a": "a"})
    feature = repository.commit({"b": "b"}, branch="feature/é")
    published = repository.commit({"c": "c"}, branch="offshift/x")
    pull, loose = (repository.git("commit-tree", "main^{tree}", "-m", name) for name in ("Pull", "Loose"))
    repository.git("update-ref", "refs/pull/1/head", pull)
    repository.git("tag", "-am", "One", "v1", first)
    expected = {
        None: (second, "main"),
        "HEAD": (second, "main"),
        "HEAD~1": (first, None),
        "feature/é": (feature, "feature/é"),
        "origin/feature/é": (feature, "feature/é"),
        "v1": (first, None),
        first[:7].upper(): (first, None),
        published[:9]: (published, None),
        "pull/1/head": (pull, None),
        loose: (loose, None),
    }
    for ref, (commit, branch) in expected.items():
        start = await mirror_of(repository).resolve(ref, NO_KEY)
        assert (ref, start.commit, start.branch) == (ref, commit, branch)
    repository.git("tag", "tree", "main^{tree}")
    for ref in ("missing", "--upload-pack=false", "0" * 40, "beef", "main~9", "tree", ":/Start"):
        failure = await failure_of(mirror_of(repository).resolve(ref, NO_KEY))
        assert (failure.code, ref in failure.message) == ("ref_not_found", True)


async def test_a_workspace_has_history_branches_and_tags(make_repository, open_workspace):
    repository = make_repository()
    repository.git("tag", "-am", "One", "v1")
    repository.commit({"a": "a"}, "Second")
    repository.commit({"b": "b"}, "Other", branch="other")
    workspace = await open_workspace(repository)
    said = workspace.sh(
        "git describe --abbrev=0; git branch --show-current; git log --format=%s origin/other; git fsck"
    )
    assert said.split() == ["v1", "main", "Other", "Second", "Start"]


async def test_a_head_that_was_never_pushed_means_the_only_branch(make_repository, mirror_of):
    repository = make_repository()
    repository.git("symbolic-ref", "HEAD", "refs/heads/master")
    start = await mirror_of(repository).resolve(None, NO_KEY)
    assert (start.commit, start.branch) == (repository.head(), "main")


async def test_an_empty_repository_tells_its_branch_and_hash(tmp_path, mirror_of):
    git(tmp_path, "init", "--bare", "--object-format=sha256", "--initial-branch=trunk", "empty")
    mirror = mirror_of(tmp_path / "empty")
    start = await mirror.resolve(None, NO_KEY)
    assert (start.commit, start.branch, start.object_format) == (None, "trunk", "sha256")
    assert mirror.objects.is_dir()


@pytest.mark.parametrize("repository", ["/no/such/place", "--upload-pack=touch {ran}", "ext::touch {ran}"])
async def test_a_repository_is_only_text(tmp_path, mirror_of, repository):
    failure = await failure_of(mirror_of(repository.format(ran=tmp_path / "ran")).resolve(None, NO_KEY))
    assert (failure.code, "fatal:" in failure.message) == ("clone_failed", True)
    assert not (tmp_path / "ran").exists()


async def test_a_commit_outlives_its_branch_and_its_repository(make_repository, open_workspace, monkeypatch):
    monkeypatch.setattr(mirror_module, "MOST_PACKS", 1)
    repository = make_repository()
    repository.commit({"a": "a"}, branch="short-lived")
    workspace = await open_workspace(repository, "short-lived")
    repository.git("branch", "-D", "short-lived")
    for number in range(3):
        tip = repository.commit({"b": str(number)})
        assert (await workspace.mirror.resolve(None, NO_KEY)).commit == tip
    shutil.rmtree(repository.path)
    assert (await workspace.mirror.ensure(workspace.start.commit, NO_KEY)).commit == workspace.start.commit
    assert workspace.sh("git show HEAD:a") == "a"


async def test_another_host_fetches_the_commit_that_it_lacks(make_repository, mirror_of):
    repository = make_repository()
    old = repository.head()
    repository.commit({"a": "a"})
    mirror = mirror_of(repository)
    assert (await mirror.ensure(old, NO_KEY)).branch == "main"
    assert git(mirror.objects.parent, "cat-file", "-t", old) == "commit"


async def test_many_at_once_and_what_a_kill_left(make_repository, mirror_of):
    repository = make_repository()
    path = mirror_of(repository).objects.parent
    (path.with_suffix(".new") / "refs").mkdir(parents=True)
    umask = os.umask(0o077)
    try:
        await asyncio.gather(*(mirror_of(repository).resolve(None, NO_KEY) for _ in range(6)))
    finally:
        os.umask(umask)
    objects = [path / "objects", *path.glob("objects/**/*")]
    assert all(file.stat().st_mode & 0o005 == (5 if file.is_dir() else 4) for file in objects)
    tip = repository.commit({"a": "a"})
    leftovers = [path / name for name in ("packed-refs.lock", "shallow.lock", "objects/pack/tmp_pack_x")]
    for leftover in leftovers:
        leftover.touch()
    assert (await mirror_of(repository).resolve(None, NO_KEY)).commit == tip
    assert not any(leftover.exists() for leftover in leftovers)


async def test_git_ends_when_its_caller_is_cancelled(mirror_of):
    loop = asyncio.get_running_loop()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.setblocking(False)
        task = asyncio.create_task(mirror_of(f"http://127.0.0.1:{silent.getsockname()[1]}/r").resolve(None, NO_KEY))
        connection, _ = await loop.sock_accept(silent)
        with connection:
            assert (await loop.sock_recv(connection, 65536)).startswith(b"GET /r/info/refs")
            task.cancel()
            assert await asyncio.wait_for(loop.sock_recv(connection, 1), 30) == b""
        await asyncio.wait([task])
