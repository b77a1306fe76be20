"""Wires the projects service, and says which service may ask it what."""

from offshift_chassis.consumer import consume
from offshift_chassis.service import Service
from offshift_chassis.tasks import every
from offshift_contracts import access
from offshift_contracts.events import PromptSettled
from offshift_projects.handlers import Handlers
from offshift_projects.held import HeldAnswers
from offshift_projects.keys import Keys
from offshift_projects.models import Models
from offshift_projects.people import People
from offshift_projects.settings import ProjectsSettings
from offshift_projects.vault import Vault

SWEEP_SECONDS = 3600


async def start(service: Service) -> None:
    settings, bus, people = ProjectsSettings(), service.bus, People()
    database = service.open_database(settings)
    vault = await Vault.open(database)
    keys = await Keys.open(database, bus, vault.seal)
    held = await HeldAnswers.open(database, vault.seal)
    handlers = Handlers(people, vault, keys, Models(settings, keys), held)

    bus.on(access.Authenticate, handlers.authenticate, senders={"gateway"})
    bus.on(access.Authorize, handlers.authorize, senders={"gateway", "sessions"})
    bus.on(access.Admit, handlers.admit, senders={"sessions"})
    bus.on(access.SetKey, handlers.set_key, senders={"gateway"})
    bus.on(access.RemoveKey, handlers.remove_key, senders={"gateway"})
    bus.on(access.ListKeys, handlers.list_keys, senders={"gateway"})
    bus.on(access.HoldSecrets, handlers.hold_secrets, senders={"gateway"})
    bus.on(access.GetGitCredential, handlers.get_git_credential, senders={"sandboxes", "publisher"})
    bus.on(access.GetSessionKeys, handlers.get_session_keys, senders={"sandboxes", "publisher"})
    bus.on(access.GetHeldSecrets, handlers.get_held_secrets, senders={"sandboxes", "publisher"})
    await bus.serve()

    await consume(bus, PromptSettled, handlers.prompt_settled, at_once=2)
    service.tasks.spawn(every(SWEEP_SECONDS, keys.sweep))
    service.tasks.spawn(every(SWEEP_SECONDS, held.sweep))
