"""Publishing to GitHub, on the real stack and with real git."""

import pytest

from offshift_contracts.commands import StartSession
from offshift_contracts.events import Onto
from offshift_contracts.ids import new_id
from offshift_contracts.people import ADMIN, AddUser
from offshift_contracts.projects import SetMember
from tests.bots import world
from tests.bots.stand_in import FailAfterEffect, Hold, Outage, RateLimit
from tests.harness.replicas import second_replica
from tests.harness.waiting import PATIENCE
from tests.monitoring.asking import finding

WORKFLOW = "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml"


@pytest.fixture
def stack(bot_stack):
    return bot_stack


@pytest.fixture
def second_publisher(stack):
    with second_replica(stack, "publisher"):
        yield


def start(stack, hosted, script, person=ADMIN, **more):
    ids = {"person": person, "session": new_id(), "prompt": new_id()}
    [view] = world.ask(stack, StartSession(**ids, target=hosted.name, text=script, agent="shell", **more))
    return view.session


def follow_up(stack, session, script):
    stack.send(session, script)
    return stack.wait(session)


def publish_again(stack, session):
    stack.api.post(f"/api/v1/sessions/{session}/publish").raise_for_status()
    return stack.wait(session)


def creating(hosted):
    return [f"POST /api/v3/repos/acme/{hosted.name}/pulls "]


def test_a_change_becomes_one_draft_that_follow_ups_update(stack, github, host):
    hosted = host()
    session = stack.start(hosted.name, "echo a > a.txt; echo Thanks @octocat")
    view = stack.wait(session)
    [pull] = hosted.pulls
    assert (view["outcome"], view["pull_request"]) == ("completed", pull.url)
    assert (pull.head, pull.base, pull.is_draft) == (view["branch"], "main", True)
    assert pull.title.startswith("echo a > a.txt") and "a.txt | 1 +" in pull.body and session in pull.body
    assert "octocat" in pull.body and "@octocat" not in pull.title + pull.body

    pull.body = f"A person's note.\n{pull.body}\nAnother."
    view = follow_up(stack, session, "echo b > b.txt")
    assert (hosted.pulls, view["pull_request"]) == ([pull], pull.url)
    assert pull.body.startswith("A person's note.") and pull.body.endswith("Another.") and "b.txt | 1 +" in pull.body
    assert [event["data"]["pull_request"] for event in stack.events(session, "prompt_settled")] == [pull.url] * 2

    assert hosted.readers[0].permissions == {"contents": "read"}
    assert all(grant.permissions == {"contents": "write", "pull_requests": "write"} for grant in hosted.pushers)
    kept = str(stack.events(session)) + str(stack.logs())
    assert not [token for token in github.grants if token in kept]


def test_a_rate_limit_an_outage_and_a_lost_reply_only_delay_it(stack, github, host, second_publisher):
    """Two replicas take turns with the claim, and together write no more often than one would."""
    hosted, hold = host(), Hold(effect=False)
    pushes = github.script(Outage(503), when=[f"{hosted.name}.git/git-receive-pack"])
    faults = github.script(Outage(502), RateLimit(1), hold, FailAfterEffect(), when=creating(hosted))
    session = stack.start(hosted.name, "echo a > a.txt")
    assert "cannot yet publish" in finding(stack, session, "publish_delayed")["text"]
    hold.released.set()
    view = stack.wait(session)
    [pull] = hosted.pulls
    assert (view["outcome"], view["pull_request"], faults, pushes) == ("completed", pull.url, [], [])
    assert sum(seen.method == "POST" and seen.path.endswith(f"{hosted.name}/pulls") for seen in github.seen) == 4


def test_after_a_crash_the_pull_request_is_adopted_and_the_right_is_checked_again(stack, github, host):
    """Both in one crash, which takes some seconds to get over."""
    adopted, refused, person = host(), host(), f"p{new_id()}"
    membership = SetMember(person=ADMIN, project=refused.name, user=person, role="developer")
    world.ask(stack, AddUser(person=ADMIN, user=person), membership)
    holds = [Hold(effect=True), Hold(effect=False)]
    github.script(holds[0], when=creating(adopted))
    github.script(holds[1], when=["access_tokens", refused.name, "pull_requests"])
    sessions = start(stack, adopted, "echo a > a.txt"), start(stack, refused, "echo a > a.txt", person)
    assert all(hold.reached.wait(PATIENCE) for hold in holds)
    world.ask(stack, membership.but(role="viewer", request=new_id()))
    stack.kill("publisher")
    for hold in holds:
        hold.released.set()

    first, second = map(stack.wait, sessions)
    assert (first["outcome"], [first["pull_request"]]) == ("completed", [pull.url for pull in adopted.pulls])
    assert len(stack.events(sessions[0], "published")) == 1
    assert (second["error_code"], refused.git.branches(), refused.pulls) == ("forbidden", ["main"], [])
    assert publish_again(stack, sessions[1])["pull_request"] == refused.pulls[0].url


def test_where_drafts_are_refused_an_ordinary_one_is_opened(stack, host):
    hosted = host(takes_drafts=False)
    view = stack.wait(stack.start(hosted.name, "echo a > a.txt"))
    [pull] = hosted.pulls
    assert (view["outcome"], view["pull_request"], pull.is_draft) == ("completed", pull.url, False)
    assert pull.body.startswith("Read this as a draft")


def test_where_it_is_refused_the_branch_stays_and_a_persons_pull_request_is_adopted(stack, github, host):
    hosted = host()
    github.script(Outage(422), when=creating(hosted))
    view = stack.wait(session := stack.start(hosted.name, "echo a > a.txt"))
    assert (view["outcome"], view["error_code"], view["pull_request"]) == ("failed", "pull_request_refused", None)
    assert hosted.git.read(view["branch"], "a.txt") == "a\n"

    pull = hosted.add_issue("Mine", "My own words.", head=view["branch"])
    view = publish_again(stack, session)
    assert (view["outcome"], view["pull_request"], pull.body) == ("completed", pull.url, "My own words.")


def test_a_follow_up_after_a_squash_or_a_close_opens_a_new_one_with_only_what_is_new(stack, host):
    hosted = host()
    stack.wait(session := stack.start(hosted.name, "echo 1 > a.txt; echo 1 > b.txt"))
    hosted.pulls[0].squash()
    view = follow_up(stack, session, "echo 2 > a.txt")
    _, second = hosted.pulls
    assert view["pull_request"] == second.url and second.body.startswith("Follows #1.")
    assert hosted.git.git("diff", "--name-status", f"main...{second.head}") == "M\ta.txt"
    assert hosted.git.read(second.head, "a.txt") == "2\n"

    second.close()
    assert follow_up(stack, session, "echo 3 > a.txt")["pull_request"] == hosted.pulls[2].url


def test_workflows_need_the_projects_consent(stack, host):
    hosted = host({".github/workflows/old.yml": "on: push\n"}, grants_workflows=True)
    view = stack.wait(session := stack.start(hosted.name, WORKFLOW))
    assert (view["error_code"], hosted.git.branches()) == ("workflow_change", ["main"])
    assert "ci.yml" in view["error"] and "old.yml" not in view["error"]

    stack.cli("project", "set", hosted.name, "--workflow-changes", check=True)
    assert publish_again(stack, session)["pull_request"] == hosted.pulls[0].url


def test_consent_does_not_need_the_apps_permission_for_other_changes(stack, host):
    hosted = host(settings={"workflow_changes": True})
    assert stack.wait(session := stack.start(hosted.name, "echo a > a.txt"))["outcome"] == "completed"
    assert "`workflows` permission" in follow_up(stack, session, WORKFLOW)["error"]


def test_a_personal_token_serves_where_the_app_is_not_installed(stack, github, host):
    hosted = host(has_app=False)
    hosted.git.commit({"b.txt": "b"}, branch="release")
    token = github.grant(hosted, {"contents": "write", "pull_requests": "write"}, "member")
    stack.cli("key", "set", "git-token", "--host", github.url.removeprefix("http://"), input=token, check=True)
    view = stack.wait(stack.start(hosted.name, "echo a > a.txt", ref="release"))
    assert [(pull.url, pull.base) for pull in hosted.pulls] == [(view["pull_request"], "release")]


def test_work_on_a_pull_request_joins_its_branch_while_it_is_open(stack, host):
    hosted = host()
    pull = hosted.add_pull({"theirs.txt": "1"})
    session = start(stack, hosted, "echo a > a.txt", ref="feature", onto=Onto(number=1), publish=False)
    stack.wait(session)
    hosted.git.commit({"later.txt": "2"}, branch="feature")
    view = publish_again(stack, session)
    assert (view["branch"], view["pull_request"], pull.body) == ("feature", pull.url, "My own words.")
    assert hosted.git.files("feature") == ["README.md", "a.txt", "later.txt", "theirs.txt"]

    hosted.git.commit({"last.txt": "3"}, branch="feature")
    pull.squash()
    follow_up(stack, session, "echo b > a.txt")
    view = publish_again(stack, session)
    assert view["branch"].startswith("offshift/") and view["pull_request"] == hosted.pulls[1].url
    assert hosted.git.git("diff", "--name-only", f"main...{view['branch']}") == "a.txt"


def test_a_pull_request_from_the_default_branch_gets_one_of_its_own(stack, host):
    hosted = host()
    hosted.git.git("branch", "release", before := hosted.git.head())
    hosted.add_issue(head="main", base="release")
    view = stack.wait(start(stack, hosted, "echo a > a.txt", ref="main", onto=Onto(number=1)))
    assert (hosted.git.head(), hosted.pulls[1].base, hosted.pulls[1].url) == (before, "main", view["pull_request"])


def test_a_forks_workflows_are_not_brought_into_the_repository(stack, host):
    hosted = host()
    pull = hosted.add_pull({".github/workflows/theirs.yml": "on: push\n"}, is_fork=True)
    view = stack.wait(start(stack, hosted, "echo a > a.txt", ref=pull.ref, onto=Onto(number=1)))
    assert (view["error_code"], hosted.git.branches()) == ("workflow_change", ["main"])


def test_a_projects_install_change_is_a_pull_request(stack, host):
    hosted = host(settings={"boot": {"setup": "true"}})
    stack.cli("project", "boot", hosted.name, check=True)
    printed = stack.cli("project", "install", hosted.name, check=True).stdout
    [pull] = hosted.pulls
    assert pull.is_draft and pull.url in printed and ".offshift/" in pull.body
