"""Publishing what a person has read, or some files of it."""

import pytest

FILES = {"kept.txt": "old\n", "gone.txt": "x\n", "moved.txt": "the same words\n" * 9}
WORK = "echo new >kept.txt; rm gone.txt; mv moved.txt 'né w.txt'; echo private >left-out.txt"


@pytest.fixture
def repository(make_repository):
    return make_repository(FILES)


@pytest.fixture
def session(stack, repository):
    return stack.wait(stack.start(repository, WORK, publish=False))["session"]


def read(stack, session):
    return stack.api.get(f"/api/v1/sessions/{session}/diff").headers["Offshift-Snapshot"]


def publish(stack, session, snapshot, files=None):
    review = {"snapshot": snapshot, "files": files}
    stack.api.post(f"/api/v1/sessions/{session}/publish", json={"review": review}).raise_for_status()
    return stack.wait(session)


def test_the_branch_follows_each_choice_and_holds_nothing_that_was_left_out(stack, repository, session):
    snapshot = read(stack, session)
    branch = publish(stack, session, snapshot, ["né w.txt", "gone.txt"])["branch"]
    assert repository.files(branch) == ["kept.txt", "né w.txt"]
    assert repository.read(branch, "kept.txt") == "old\n"
    assert "left-out" not in repository.git("rev-list", "--objects", "--all")

    everything = ["kept.txt", "left-out.txt", "né w.txt"]
    for files, expected in [(None, everything), (["kept.txt"], sorted(FILES)), (None, everything)]:
        assert publish(stack, session, snapshot, files)["outcome"] == "completed"
        assert (repository.files(branch), repository.read(branch, "kept.txt")) == (expected, "new\n")


def test_a_follow_up_keeps_the_files_that_were_left_out(stack, repository, session):
    publish(stack, session, read(stack, session), ["kept.txt"])
    stack.send(session, "grep private left-out.txt")
    assert stack.wait(session)["outcome"] == "completed"


def test_work_that_changed_after_its_review_or_a_file_that_it_lacks_is_not_published(stack, repository, session):
    snapshot = read(stack, session)
    assert "does not change absent.txt" in publish(stack, session, snapshot, ["kept.txt", "absent.txt"])["error"]
    stack.send(session, "echo more >> kept.txt")
    assert publish(stack, session, snapshot)["error_code"] == "work_changed"
    assert repository.branches() == ["main"]
