"""Wires the projects' sandboxes into the projects service."""

from offshift_chassis.bus import Bus
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.store import Store
from offshift_contracts.project_sandbox import LookAtBoot
from offshift_projects.boots.assistant import Assistant
from offshift_projects.boots.dispatch import Dispatcher
from offshift_projects.boots.handlers import SandboxRequests
from offshift_projects.boots.look import Look
from offshift_projects.boots.news import News
from offshift_projects.boots.sandboxes import ProjectSandboxes
from offshift_projects.boots.state import ProjectSandbox, evolve
from offshift_projects.keys import Keys
from offshift_projects.models import Models
from offshift_projects.projects import Projects
from offshift_projects.values import Values


async def start_boots(
    bus: Bus,
    logs: Logs,
    outbox: Outbox,
    projects: Projects,
    values: Values,
    keys: Keys,
    models: Models,
    help_tries: int,
) -> Assistant:
    """Call it before `bus.serve`. The assistant is to see every secret answer before that is held."""
    store = Store(logs, outbox, bus, ProjectSandbox(), evolve)
    await store.start()
    sandboxes = ProjectSandboxes(store, models, help_tries)
    assistant = Assistant(bus, projects, values, sandboxes)
    assistant.register()
    SandboxRequests(bus, projects, values, keys, sandboxes).register()
    bus.on(LookAtBoot, Look(projects, keys).at_boot, senders={"gateway"})
    await Dispatcher(bus, projects, sandboxes).start()
    await News(bus, projects, sandboxes).start()
    return assistant
