import pytest

from tests.evaluations.project import FILES, Project


@pytest.fixture
def make_project(stack, make_repository):
    made = []

    def make(*scenarios, files=None, **settings):
        made.append(Project(stack, make_repository(FILES | (files or {})), *scenarios, **settings))
        return made[-1]

    yield make
    for project in made:
        stack.api.post(f"{project.path}/sandbox/stop")
