import shlex

from offshift_supervisor.boot.plan import make_plan

PROJECT = """
[project]
optional-dependencies = { testing = [], docs = [] }
[dependency-groups]
dev = ["ruff>=0.1; python_version > '3'", { include-group = "types" }]
types = ["mypy", { include-group = "dev" }]
docs = ["sphinx"]
"""


def test_a_python_projects_development_groups_are_installed_with_it(make_repository):
    repository = make_repository({"pyproject.toml": PROJECT})
    [step] = make_plan(repository.url, repository.head(), {})["steps"]
    wanted = shlex.split(step["job"]["script"].splitlines()[1])[3:]
    assert wanted == ["-e", ".[testing]", "ruff>=0.1; python_version > '3'", "mypy"]
