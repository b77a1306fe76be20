import pytest

from offshift_cli.client.target import git_author, resolve_target
from tests.harness import git


@pytest.fixture
def repository(make_repository):
    return make_repository({"src/a.txt": "a"})


@pytest.mark.parametrize("typed", ["website", "https://git.example/a.git", "git@git.example:a/b.git", "x" * 5000, ""])
def test_a_url_or_a_name_goes_as_typed(typed):
    assert resolve_target(typed, "v1") == (typed, "v1", None)


def test_a_path_in_a_repository_means_its_top_level_and_branch(repository, monkeypatch):
    monkeypatch.chdir(repository.clone)
    monkeypatch.setenv("GIT_DIR", "/somewhere/else")
    targets = {resolve_target(typed, None) for typed in (".", "src", "./src/", "../clone", ".git")}
    monkeypatch.delenv("GIT_DIR")
    [target] = targets
    assert target[:2] == (str(repository.clone), "main")
    assert repository.head()[:12] in target.description and "Uncommitted changes are not included" in target.description


def test_a_linked_worktree_means_its_repository_and_its_own_branch_or_commit(repository, tmp_path):
    git(repository.clone, "worktree", "add", "-b", "topic/x", tmp_path / "on a branch")
    git(repository.clone, "worktree", "add", "--detach", tmp_path / "detached")
    assert resolve_target(str(tmp_path / "on a branch/src"), None)[:2] == (str(repository.clone), "topic/x")
    assert resolve_target(str(tmp_path / "detached"), None)[:2] == (str(repository.clone), repository.head())


def test_a_ref_that_only_the_local_git_knows_becomes_a_commit(repository):
    first, second = repository.head(), repository.commit({"b.txt": "b"})
    git(repository.clone, "tag", "-am", "One", "v1", first)
    refs = {"HEAD~1": first, "origin/main": second, first[:8]: first, "v1": "v1", "nosuch": "nosuch", "--all": "--all"}
    assert {ref: resolve_target(str(repository.clone), ref).ref for ref in refs} == refs


def test_bare_empty_and_missing_repositories(repository, make_repository, tmp_path, monkeypatch):
    empty = make_repository({})
    monkeypatch.chdir(tmp_path)
    assert resolve_target(repository.url, None)[:2] == (repository.url, "main")
    assert resolve_target(str(empty.clone), None)[:2] == (str(empty.clone), None)
    assert resolve_target("./missing", None) == (str(tmp_path / "missing"), None, None)


def test_the_author_needs_a_name_and_an_address(repository, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", "/dev/null")
    git(repository.clone, "config", "user.name", "Tést")
    assert git_author(str(repository.clone)) is None
    git(repository.clone, "config", "user.email", "<test@example.com>")
    assert git_author(str(repository.clone)) == {"name": "Tést", "email": "test@example.com"}
