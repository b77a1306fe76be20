import pytest

from tests.git.workspaces import BRANCH, NO_KEY


@pytest.fixture
async def pushed_to(make_repository, open_workspace):
    """A workspace, and a job that merges someone's change to a.txt."""
    repository = make_repository({"a.txt": "a\n"})
    workspace = await open_workspace(repository)
    repository.commit({"a.txt": "theirs\n"}, "Theirs", branch="offshift/x")
    tip = await workspace.mirror.branch_tip("offshift/x", NO_KEY)
    return workspace, lambda **job: workspace.job("merge", branch="offshift/x", commit=tip, **job)


@pytest.mark.parametrize("mine", ["", "echo b > b.txt; git add b.txt; git commit -qm Mine"])
def test_others_commits_come_in_and_uncommitted_work_stays(pushed_to, mine):
    workspace, merge = pushed_to
    workspace.sh(f"{mine}\necho c > c.txt")
    assert merge() == merge() == {"merged": True, "reason": ""}
    assert workspace.sh("cat a.txt; git status --porcelain; git log HEAD..origin/offshift/x") == "theirs\n?? c.txt"


@pytest.mark.parametrize("mine", ["echo mine > a.txt", "echo mine > a.txt; git commit -qam Mine"])
def test_a_conflict_leaves_the_workspace_as_it_was(pushed_to, mine):
    workspace, merge = pushed_to
    workspace.sh(mine)
    look = "git rev-parse HEAD; git status; cat a.txt"
    before = workspace.sh(look)
    result = merge()
    assert not result["merged"]
    assert "a.txt" in result["reason"]
    assert workspace.sh(look) == before
    assert workspace.sh("git log -1 --format=%s origin/offshift/x") == "Theirs"


def test_with_secrets_others_commits_come_in_only_if_they_change_no_file(pushed_to):
    workspace, merge = pushed_to
    assert "ask the agent to merge origin/offshift/x" in merge(has_secrets=True)["reason"]
    assert workspace.sh("cat a.txt; git status --porcelain") == "a"
    workspace.sh("echo theirs > a.txt; git commit -qam Same")
    assert merge(has_secrets=True)["merged"]


async def test_what_the_agent_has_rewritten_is_not_brought_back(make_repository, open_workspace):
    workspace = await open_workspace(make_repository())
    workspace.sh("touch kept dropped")
    tip = await workspace.publish()
    workspace.sh("git rm -q dropped; git commit -q --amend -m Amended")
    workspace.checkpoint()
    assert workspace.job("merge", branch=BRANCH, commit=tip)["merged"]
    assert sorted(workspace.files()) == ["README.md", "kept"]
