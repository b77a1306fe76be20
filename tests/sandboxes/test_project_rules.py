"""What a project's settings and quotas mean inside its sandboxes."""

from offshift_cli.demo.script import Run, Say
from tests.repair.project import Project
from tests.sandboxes.support import ask_proxy, printed


def test_a_projects_own_hosts_are_open_to_its_agents_alone(make_stack, make_repository, receiver):
    host = receiver.url.split("/")[2]
    stack = make_stack(private_hosts=host)
    Project(stack, make_repository(), "listing", boot={"allowed_hosts": [host]})
    Project(stack, make_repository(), "other")
    sessions = [stack.start(project, ask_proxy(host)) for project in ("listing", "other")]
    assert [stack.wait(session)["outcome"] for session in sessions] == ["completed"] * 2
    assert [printed(stack, session) for session in sessions] == ["200\n", "403\n"]


def test_a_token_quota_that_runs_out_ends_the_turn_and_keeps_its_work(stack, make_repository, model):
    Project(stack, make_repository(), "thrifty")
    stack.api.put("/api/v1/quotas/project/thrifty/tokens", json={"limit": 1}).raise_for_status()
    marker = model.script(*[Run("echo step >> steps")] * 3, Say("Done."))
    view = stack.wait(stack.start("thrifty", marker, agent="claude"))
    assert (view["error_code"], view["changes"]["insertions"]) == ("quota_exceeded", 1)
    assert "thrifty" in view["error"]
