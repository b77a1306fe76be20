import psycopg
import pytest

from offshift_contracts.people import AddUser
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import AddProject, SetMember


async def refusal_of(bus, request):
    with pytest.raises(Refusal) as raised:
        await bus.ask(request)
    return raised.value


def rows(settings, statement):
    with psycopg.connect(settings.database_url, options="-c search_path=projects") as database:
        return database.execute(statement).fetchall()


async def add_project(buses, name, **settings):
    settings = {"repository": f"/srv/{name}", "agent": "shell"} | settings
    await buses.gateway.ask(AddProject(person="admin", project=name, settings=settings))


async def add_user(buses, name, **roles):
    await buses.gateway.ask(AddUser(person="admin", user=name))
    for project, role in roles.items():
        await buses.gateway.ask(SetMember(person="admin", project=project, user=name, role=role))
