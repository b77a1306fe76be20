"""Each ending of a run that waits for its sandbox. None of them has started a browser."""

from tests.browser.processes import chromiums
from tests.evaluations.project import FILES, Project, recorded, shows
from tests.harness import wait_until
from tests.projects.team import done

TEA = shows("tea", "Tea costs 4")
NEVER_READY = {".offshift/start.sh": "exec sleep 600\n"}


def start_waiting(project):
    run = project.post("runs")["run"]
    boot = wait_until(lambda: project.get("sandbox")["session"])
    # A boot names its session just before that starts.
    wait_until(lambda: project.stack.api.get(f"/api/v1/sessions/{boot}").is_success)
    view = project.get(f"runs/{run}")
    assert view["status"] == "waiting" or view["error_code"] == "wait_timed_out"
    return run, boot


def assert_ended(project, run, code, reason):
    view = project.ended(run)
    assert (view["status"], view["error_code"], view["reason"]) == ("error", code, reason)
    assert not project.browser(project.get("sandbox")["session"])["running"] and project.minutes == 0


def test_the_boot_fails(make_project):
    files = {".offshift/setup.sh": 'echo "no key $KEY" >&2; echo second line >&2; exit 3\n'}
    project = make_project(TEA, files=files, secrets={"KEY": "made-up-secret-value"})
    status, view = project.eval("run")
    error = project.stack.show(project.get("sandbox")["session"])["error"]
    assert status == 1 and "second line" in error and "made-up-secret-value" not in str(view)
    assert_ended(project, view["run"], "boot_failed", f"the boot failed: {error.splitlines()[0]}")


def test_the_sandbox_is_stopped_under_two_runs_that_share_its_boot(make_project):
    project = make_project(TEA, files=NEVER_READY)
    runs = [project.post("runs")["run"] for _ in range(2)]
    boot = wait_until(lambda: project.get("sandbox")["session"])
    wait_until(lambda: all("run_awaits_sandbox" in " ".join(recorded(project.stack, run)) for run in runs))
    assert project.get("sandbox")["session"] == boot
    project.post("sandbox/stop")
    for run in runs:
        assert_ended(project, run, "sandbox_stopped", "the sandbox was stopped before it was ready")


def test_a_person_stops_the_run_and_the_boot_goes_on(make_project):
    project = make_project(TEA, files=NEVER_READY)
    run, _ = start_waiting(project)
    project.eval("stop", run)
    assert_ended(project, run, "stopped", "admin stopped it")
    assert project.get("sandbox")["state"] == "booting"


def test_the_project_is_deleted(stack, make_project):
    project = make_project(TEA, files=NEVER_READY)
    run, boot = start_waiting(project)
    with stack.popen("eval", "wait", project.name, run) as command:
        done(stack.api.delete(project.path))
        assert command.wait(60) == 1
    wait_until(lambda: "run_closed" in recorded(stack, run)[-1])
    assert '"code":"project_deleted"' in recorded(stack, run)[-2]
    assert not project.browser(boot)["running"]


def test_the_wait_times_out_across_a_restart(make_stack, make_repository):
    stack = make_stack(run_wait_seconds=3)
    project = Project(stack, make_repository(FILES | NEVER_READY), TEA)
    run, _ = start_waiting(project)
    stack.kill("evaluations")
    stack.wait_healthy()
    assert_ended(
        project, run, "wait_timed_out", "the sandbox was not ready within 3 seconds (OFFSHIFT_RUN_WAIT_SECONDS)"
    )
    assert not chromiums(stack)
