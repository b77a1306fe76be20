"""The whole way, on a real stack: a prompt, a sandbox, a branch."""

import json

import pytest

from tests.git.hosts import SSHD, http_host, ssh_host
from tests.harness import Stack, git, wait_until

# Prints all that a sandbox could learn a credential from.
LOOK_AROUND = (
    "env; git config --list; cat /proc/*/environ /proc/*/cmdline 2>/dev/null | tr '\\0' '\\n'; "
    "grep -rIh '' ~ /workspace /run/offshift /tmp /opt/offshift/objects 2>/dev/null"
)


def run(stack, target, prompt, **body):
    return stack.wait(stack.start(target, prompt, **body))


def follow_up(stack, view, prompt):
    stack.send(view["session"], prompt)
    return stack.wait(view["session"])


def test_work_reaches_a_new_branch_of_a_persons_own_clone_and_nothing_else_changes(stack, make_repository):
    repository = make_repository({"a.txt": "a\n", "gone": "x", ".offshift/setup.sh": "echo made > by-setup\r\n"})
    (repository.clone / "a.txt").write_text("uncommitted\n")
    before = git(repository.clone, "status", "--porcelain=v2", "--branch")
    script = r"git rm -q gone; git commit -qm Mine; printf '\0\r\n' > $'\xff'; chmod +x a.txt; ln -s by-setup link"
    view = run(stack, repository.clone, script)
    assert view["outcome"] == "completed", view["error"]
    branch = view["branch"]
    assert branch.startswith("offshift/")
    assert git(repository.clone, "status", "--porcelain=v2", "--branch") == before
    git(repository.clone, "push", "origin", branch)
    assert repository.files(branch) == [".offshift/setup.sh", "a.txt", "link", "\udcff"]
    assert (repository.read(branch, "a.txt"), repository.read(branch, "\udcff")) == ("a\n", "\0\r\n")
    assert repository.git("ls-tree", "--format=%(objectmode)", branch, "a.txt", "link").split() == ["100755", "120000"]
    [asked] = stack.events(view["session"], "prompt_queued")
    assert repository.log(branch)[1:] == ["Mine", "Start"]
    assert repository.log(branch, "%an <%ae>")[:2] == ["{name} <{email}>".format(**asked["data"]["author"])] * 2


def test_no_change_completes_with_no_branch(stack, make_repository):
    repository = make_repository()
    view = run(stack, repository, "cat README.md")
    assert (view["outcome"], view["branch"], repository.branches()) == ("completed", None, ["main"])
    assert stack.cli("diff", view["session"], check=True).stdout.strip() == ""


def test_an_empty_repository_gets_its_first_commit(stack, make_repository):
    repository = make_repository({})
    view = follow_up(stack, run(stack, repository, "echo 1 > one"), "echo 2 > two")
    assert repository.files(view["branch"]) == ["one", "two"]
    assert "+++ b/two" in stack.cli("diff", view["session"], check=True).stdout


def test_a_refused_push_fails_with_gits_reason_and_can_be_published_again(stack, make_repository):
    repository = make_repository()
    hook = repository.path / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho the repository is frozen\nexit 1\n")
    hook.chmod(0o755)
    view = run(stack, repository, "echo kept > new.txt")
    assert (view["outcome"], view["error_code"], view["branch"]) == ("failed", "push_refused", None)
    assert "the repository is frozen" in view["error"]
    assert "+kept" in stack.cli("diff", view["session"], check=True).stdout
    hook.unlink()
    again = json.loads(stack.cli("publish", view["session"], "--json", check=True).stdout)
    assert repository.read(again["branch"], "new.txt") == "kept\n"


def test_follow_ups_keep_what_others_push_before_and_during_a_turn(stack, make_repository):
    repository = make_repository()
    view = run(stack, repository, "echo 1 > first")
    session, branch = view["session"], view["branch"]
    before = repository.commit({"before": "theirs\n"}, branch=branch)
    # The turn lasts until the mirror, whose objects the sandbox borrows, has the commit pushed during it.
    (repository.clone / "during").write_text("theirs\n")
    git(repository.clone, "add", "during")
    git(repository.clone, "commit", "-m", "During")
    during = git(repository.clone, "rev-parse", "HEAD")
    stack.send(session, f"cp before seen; echo $((6 * 7))-begun; until git cat-file -e {during}; do sleep 0.05; done")
    wait_until(lambda: "42-begun" in json.dumps(stack.events(session)))
    git(repository.clone, "push", "origin", branch)
    run(stack, repository, "true", ref=branch)
    assert stack.wait(session)["outcome"] == "completed"
    view = follow_up(stack, view, "cp during last")
    assert (view["branch"], repository.branches()) == (branch, ["main", branch])
    assert repository.files(branch) == ["README.md", "before", "during", "first", "last", "seen"]
    assert {before, during} < set(repository.log(branch, "%H"))


def test_a_publisher_killed_during_its_push_publishes_once(make_stack, make_repository, tmp_path):
    stack, repository = make_stack(separate=True), make_repository()
    pushed, go_on = tmp_path / "pushed", tmp_path / "go-on"
    hook = repository.path / "hooks/post-receive"
    hook.write_text(f"#!/bin/sh\necho once >> {pushed}\nuntil test -e {go_on}; do sleep 0.05; done\n")
    hook.chmod(0o755)
    session = stack.start(repository, "echo x > x")
    wait_until(pushed.exists)
    stack.kill("publisher")
    go_on.touch()
    view = stack.wait(session)
    assert (view["outcome"], pushed.read_text()) == ("completed", "once\n")
    assert len(repository.log(view["branch"])) == 2
    wait_until(lambda: not any((stack.home / "publishing").iterdir()))


def check_private(stack, repository, url, name, key, telltale):
    refused = run(stack, url, "true")
    assert refused["error_code"] == "clone_failed"
    mend = refused["error"].split("`")[-2].split()
    assert mend == ["offshift", "key", "set", name, "--host", "127.0.0.1"]
    stack.cli(*mend[1:], input=key, check=True)
    view = run(stack, url, f'seen=$({LOOK_AROUND}) || true; echo "$seen" > seen')
    assert view["outcome"] == "completed", view["error"]
    seen = repository.read_bytes(view["branch"], "seen").decode(errors="replace")
    assert "GIT_AUTHOR_NAME" in seen
    assert telltale not in seen + json.dumps([stack.events(view["session"]), stack.logs()])


@pytest.fixture(scope="module")
def keyed_stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        yield stack


def test_a_private_repository_by_token_on_a_host_that_is_busy_for_a_moment(keyed_stack, make_repository):
    repository, token = make_repository(), "made-up-git-token"
    with http_host(repository.path.parent, token) as host:
        host.busy_pushes = 2
        check_private(keyed_stack, repository, f"{host.url}/remote.git", "git-token", token, token)
    assert host.busy_pushes == 0


@pytest.mark.skipif(not SSHD.exists(), reason="needs OpenSSH's server")
def test_a_private_repository_by_ssh_key(keyed_stack, make_repository, tmp_path):
    repository = make_repository()
    with ssh_host(tmp_path / "ssh") as (url, key):
        check_private(keyed_stack, repository, url + repository.url, "ssh-key", key, key.split("\n")[3])
