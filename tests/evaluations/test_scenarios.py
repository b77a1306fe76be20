"""A project's scenarios, on the real stack."""

import json

from tests.evaluations.project import shows
from tests.projects.team import Person


def test_scenarios_are_imported_replaced_exported_and_put_into_the_install_change(stack, make_project, tmp_path):
    project = make_project(secrets={"KEY": "made-up-secret-value"})
    developer, path = Person(stack, **{project.name: "developer"}), tmp_path / "scenarios.yaml"

    def imported(who, scenarios, *flags):
        path.write_text(json.dumps({"scenarios": scenarios}))
        ran = who.cli("scenario", "import", project.name, path, *flags)
        return ran.stdout + ran.stderr

    tea, cake = shows("tea", "It's 100% \\n $HOME"), shows("cake", "3")
    assert imported(developer, [tea, cake]) == "Scenarios: 2 added.\n"
    edited = [shows("jam", "2"), tea, shows("cake", "4")]
    assert "other scenarios have these keys: cake" in imported(developer, edited)
    assert "does not have the right replace_scenarios" in imported(developer, edited, "--replace")
    assert "scenario 1 holds one of the project's secrets" in imported(stack, [shows("a", "made-up-secret-value")])
    assert imported(stack, edited[:2], "--prune") == "Scenarios: 1 added, 1 unchanged, 1 removed.\n"
    assert imported(stack, [shows("jam", "5")], "--replace") == "Scenarios: 1 changed.\n"
    assert stack.cli("scenario", "list", project.name).stdout == "tea  default  2 steps\njam  default  2 steps\n"

    exported = stack.cli("scenario", "export", project.name, check=True).stdout
    assert stack.cli("scenario", "import", project.name, "-", input=exported).stdout == "Scenarios: 2 unchanged.\n"
    stack.cli("project", "boot", project.name, check=True)
    branch = json.loads(stack.cli("project", "install", project.name, "--json").stdout)["install"]["branch"]
    assert project.repository.read(branch, ".offshift/scenarios.yaml") == exported

    refused = stack.api.post(f"{project.path}/runs", json={"scenarios": ["tea"], "groups": ["chekout"]})
    assert (refused.status_code, refused.json()["detail"]) == (404, "there is no group chekout")
