import pytest

from tests.harness import git

FILES = {"a.txt": "a\n", "dir/b.txt": "b\n", "gone.txt": "gone\n", ".gitignore": "*.log\n"}
CONFLICT = """
git checkout -qb side; echo side > a.txt; git commit -qam Side
git checkout -q main; echo main > a.txt; git commit -qam Main
"""
AS_LEFT = {
    "contents": r"""
        head -c 5000 /dev/urandom > binary; printf 'a\r\nb\r\n' > crlf.txt; : > empty; rm gone.txt
        chmod +x a.txt; ln -s /nowhere link; git config core.autocrlf true; git config core.fileMode false""",
    "many files": "seq 200 | split -l 1; printf 'a\\r\\n' > crlf.txt; ln -s a.txt link",
    "names": r"""for name in $'\xff\xfe' $'new\nline' ' sp ace ' '-rf' ':(top)*' 'é"\t'; do echo x > "./$name"; done""",
    "kinds swapped": "rm a.txt gone.txt; mkdir a.txt; echo x > a.txt/x; mv dir real; ln -s real dir; mkfifo gone.txt",
    "directory to file": "rm -r dir; echo x > dir",
    "force-added": "echo x > kept.log; git add -f kept.log; : > new; git add -N new",
    "nested repositories": "git init -q in; git init -q in/most; echo x > in/x; echo y > in/most/y",
    "nested repository committed": """
        git init -q in; echo x > in/x; git -C in add x; git -C in commit -qm In; git add -A; git commit -qm Out""",
    "hooks, signing and filters": """
        printf '#!/bin/sh\nexit 1' | tee .git/hooks/pre-commit > .git/hooks/reference-transaction; chmod +x .git/hooks/*
        git config commit.gpgSign true; git config filter.up.clean 'tr a-z A-Z'
        echo '* filter=up' > .gitattributes; echo new > a.txt""",
    "stale locks": "echo new > a.txt; touch .git/index.lock .git/HEAD.lock .git/refs/heads/main.lock",
    "hidden from status": """
        git update-index --assume-unchanged a.txt; git update-index --skip-worktree gone.txt
        echo new | tee a.txt > gone.txt""",
    "split index": "echo x > kept.log; git add -f kept.log; git update-index --split-index",
    "broken index and config": "echo new > a.txt; echo junk | tee .git/index > .git/config",
    "another branch": "git checkout -qb other; echo new > a.txt; git commit -qam Mine; git gc -q; echo x > x",
    "detached": "git checkout -q --detach; echo new > a.txt",
    "orphan": "git checkout -q --orphan fresh; echo new > a.txt; git commit -qam Fresh",
    "amended base": "echo new > a.txt; git commit -qa --amend -m Amended",
    "reset": "git reset -q --hard HEAD~",
    "mid-merge": CONFLICT + "! git merge side",
    "mid-rebase": CONFLICT + "! git rebase side",
    "deleted .git": "rm -rf .git gone.txt; echo new > a.txt",
    "new .git": "rm -rf .git; git init -q; echo new > a.txt; git add -A; git commit -qm Again",
}


@pytest.fixture
async def workspace(make_repository, open_workspace):
    repository = make_repository(FILES)
    repository.commit({"second.txt": "2\n"}, "Second")
    return await open_workspace(repository)


@pytest.mark.parametrize("script", AS_LEFT.values(), ids=AS_LEFT)
def test_files_arrive_as_the_agent_left_them(workspace, script):
    workspace.sh(script)
    left = workspace.files()
    saved = workspace.checkpoint()
    assert saved["head"] == saved["snapshot"] != workspace.start.commit
    assert workspace.checkpoint() == saved
    restored = workspace.restored()
    assert restored.files() == workspace.files() == left
    assert restored.sh(f"git status --porcelain; git merge-base HEAD {workspace.start.commit} > /dev/null") == ""


def test_no_change_saves_nothing(workspace):
    workspace.sh("touch a.txt; echo x > ignored.log; mkdir empty")
    base = workspace.start.commit
    changes = {"files": 0, "insertions": 0, "deletions": 0, "diffstat": ""}
    assert workspace.checkpoint() == {"head": base, "snapshot": base, "changes": changes, "unpublishable": ""}
    assert list(workspace.exchange.iterdir()) == []


def test_the_agents_commits_are_kept_and_the_rest_is_the_requesters(workspace):
    workspace.sh("echo new > a.txt; git commit -qam Mine; seq 3 > c.txt")
    changes = workspace.checkpoint()["changes"]
    assert (changes["files"], changes["insertions"], changes["deletions"]) == (2, 4, 1)
    assert workspace.sh("git log --format=%s").split() == ["Work", "Mine", "Second", "Start"]
    assert workspace.sh("git log -1 --format=%ae; git status -sb").split("\n") == ["requester@example.com", "## main"]


@pytest.mark.parametrize("unfinished", ["merge", "rebase"])
def test_an_unfinished_merge_or_rebase_ends_with_both_sides_commits(workspace, unfinished):
    workspace.sh(f"{CONFLICT} ! git {unfinished} side")
    workspace.checkpoint()
    assert {"Side", "Main"} < set(workspace.sh("git log --format=%s").split())
    assert workspace.sh("git status") == "On branch main\nnothing to commit, working tree clean"


def test_a_pause_keeps_uncommitted_work_uncommitted_and_the_conversation(workspace):
    workspace.sh("git mv gone.txt moved.txt; git commit -qm Mine; echo new > a.txt; rm dir/b.txt")
    workspace.sh("echo x > kept.log; git add -f kept.log; mkdir -p ~/.talk/1; echo hello > ~/.talk/1/said")
    status = workspace.sh("git status --porcelain")
    saved = workspace.checkpoint(commit=False)
    assert workspace.sh("git status --porcelain") == status
    restored = workspace.restored()
    assert restored.sh("git rev-parse HEAD; cat ~/.talk/1/said").split() == [saved["head"], "hello"]
    assert restored.sh("git status --porcelain").split("\n") == [" M a.txt", " D dir/b.txt", " A kept.log"]
    assert list(restored.exchange.iterdir()) == []
    restored.checkpoint()
    assert restored.restored().files() == workspace.files()


async def test_an_empty_repository_pauses_and_gets_its_first_commit(make_repository, open_workspace):
    workspace = await open_workspace(make_repository({}))
    assert workspace.checkpoint()["snapshot"] is None
    workspace.sh("echo x > x")
    assert workspace.checkpoint(commit=False)["head"] is None
    restored = workspace.restored()
    assert restored.checkpoint()["changes"]["files"] == 1
    assert restored.sh("git log --format=%s main") == "Work"


async def test_a_file_committed_against_its_line_end_rule_is_no_change(make_repository, open_workspace):
    repository = make_repository({"dos.txt": "a\r\n"})
    (repository.clone / ".gitattributes").write_text("*.txt text eol=lf\n")
    git(repository.clone, "add", ".gitattributes")
    git(repository.clone, "update-index", "--assume-unchanged", "dos.txt")
    git(repository.clone, "commit", "-m", "Rules")
    workspace = await open_workspace(repository.clone)
    assert workspace.sh("touch -d tomorrow dos.txt; git diff --name-only") == "dos.txt"
    assert workspace.checkpoint()["head"] == workspace.start.commit


def test_the_diffstat_is_bounded_and_the_totals_are_whole(workspace):
    workspace.sh("for n in $(seq 300); do echo $n > file-$n; done")
    changes = workspace.checkpoint()["changes"]
    assert (changes["files"], changes["insertions"]) == (300, 300)
    assert len(changes["diffstat"].splitlines()) == 52
