"""Signing in to, and replaying scenarios on, an app that offshift's authors did not write."""

import json

from tests.projects.team import add_project

PASSWORD = "made-up-Reinhardt-1910"
FILES = {
    ".offshift/offshift.toml": "port = 8000\n",
    ".offshift/setup.sh": """\
python3 -m venv .venv
.venv/bin/pip install --quiet --no-compile 'django~=5.2.0'
.venv/bin/django-admin startproject pages .
.venv/bin/python manage.py migrate
.venv/bin/python manage.py createsuperuser --no-input --username tester --email tester@example.com
""",
    ".offshift/start.sh": "exec .venv/bin/python manage.py runserver --noreload 8000\n",
}
SCENARIOS = """\
scenarios:
- key: group-is-added-and-deleted
  steps:
  - {do: navigate, value: /admin/}
  - {do: click, role: link, name: Groups}
  - {do: click, role: link, name: Add group}
  - {do: type, label: "Name:", value: Editors}
  - {do: click, role: button, name: Save}
  - {do: expect_text, value: was added successfully}
  - {do: check, css: "#result_list .action-select"}
  - {do: select, label: "Action:", value: Delete selected groups}
  - {do: click, role: button, name: Go}
  - {do: click, role: button, name: "Yes, I\u2019m sure"}
  - {do: expect_text, value: Successfully deleted 1 group}
- key: users-are-searched
  steps:
  - {do: navigate, value: /admin/auth/user/}
  - {do: expect_visible, role: link, name: tester}
  - {do: type, css: "#searchbar", value: nobody}
  - {do: press, value: Enter}
  - {do: expect_text, value: 0 results}
  - {do: expect_hidden, role: link, name: tester}
- key: visitors-must-sign-in
  signed_in: false
  steps:
  - {do: navigate, value: /admin/}
  - {do: expect_url, value: /admin/login/}
- key: wrongly-expects-a-nameless-group
  steps:
  - {do: navigate, value: /admin/auth/group/add/}
  - {do: click, role: button, name: Save}
  - {do: expect_text, value: was added successfully}
"""


def test_scenarios_replay_signed_in_on_the_django_admin(stack_with_registries, make_repository):
    stack = stack_with_registries
    project = add_project(stack, make_repository(FILES), {"DJANGO_SUPERUSER_PASSWORD": PASSWORD})
    try:
        stack.cli("project", "boot", project, check=True, timeout=600)
        account = ("account", "set", project, "tester", "--path", "/admin/login/?next=/admin/")
        for password, outcome in (("not-the-password", "failed"), (PASSWORD, "signed_in")):
            stack.cli(*account, input=password, check=True)
            assert json.loads(stack.cli("account", "check", project, "--json").stdout)["outcome"] == outcome

        stack.cli("scenario", "import", project, "-", input=SCENARIOS, check=True)
        run = stack.cli("eval", "run", project, "--json", timeout=300)
    finally:
        stack.cli("project", "stop", project)

    results = {case["key"]: case["result"] for case in json.loads(run.stdout)["cases"]}
    assert {key: (result["passed"], result["failed_step"]) for key, result in results.items()} == {
        "group-is-added-and-deleted": (True, None),
        "users-are-searched": (True, None),
        "visitors-must-sign-in": (True, None),
        "wrongly-expects-a-nameless-group": (False, 3),
    }, results
    assert run.returncode == 1
