"""A stack's projects and people, as the bots' tests need them."""

import asyncio
from importlib import import_module
from pathlib import Path

from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_contracts.people import ADMIN, AddUser, LinkIdentity
from offshift_contracts.projects import AddProject, SetMember

PLATFORMS = sorted(path.parent.name for path in Path(__file__).parent.glob("*/driver.py"))
ROLES = {"member": "developer", "viewer": "viewer"}


def make_driver(name, repositories):
    return import_module(f"tests.bots.{name}.driver").Driver(repositories)


def settings_of(driver):
    return driver.settings() | {f"{driver.name}_port": driver.port}


def ask(stack, *requests, sender="gateway"):
    """The replies to these requests, sent as this service sends them."""

    async def send():
        async with connected(sender, Settings(nats_url=stack.nats_url)) as service:
            return [await service.bus.ask(request, patience=60) for request in requests]

    return asyncio.run(send())


def add_people(stack):
    ask(stack, *(AddUser(person=ADMIN, user=user) for user in ROLES))


def add_project(stack, name, repository, **settings):
    members = (SetMember(person=ADMIN, project=name, user=user, role=role) for user, role in ROLES.items())
    ask(stack, AddProject(person=ADMIN, project=name, settings={"repository": str(repository)} | settings), *members)


def link_accounts(stack, driver):
    accounts = {user: driver.account(user) for user in ROLES}
    ask(stack, *(LinkIdentity(person=ADMIN, user=u, platform=driver.name, account=a) for u, a in accounts.items()))


def furnish(stack, repositories, drivers):
    add_people(stack)
    for name, repository in repositories.items():
        add_project(stack, name, repository)
    for driver in drivers:
        link_accounts(stack, driver)
        driver.prepare(stack)


def sessions_with(stack, words):
    """The ids of the sessions whose first request began with a line that holds these words."""
    listed = stack.api.get("/api/v1/sessions", params={"limit": 1000}).raise_for_status().json()["sessions"]
    return [entry["session"] for entry in listed if words in entry["title"]]
