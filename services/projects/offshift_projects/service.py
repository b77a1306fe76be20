"""Wires the projects service."""

from offshift_chassis.audit.exporting import Exports
from offshift_chassis.consumer import consume
from offshift_chassis.github.api import open_api
from offshift_chassis.github.app import App
from offshift_chassis.github.settings import GitHubSettings
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.service import Service
from offshift_chassis.tasks import every
from offshift_contracts.events import PromptSettled
from offshift_contracts.people import DIRECTORY_LOG
from offshift_contracts.reports import ModelUsed
from offshift_projects.accounts import Accounts
from offshift_projects.admission import Admissions
from offshift_projects.boots.wiring import start_boots
from offshift_projects.directory import DirectoryLog
from offshift_projects.handlers import Handlers
from offshift_projects.held import HeldAnswers
from offshift_projects.keys import LOG as KEYS_LOG
from offshift_projects.keys import Keys
from offshift_projects.ledger import Ledger
from offshift_projects.models import Models
from offshift_projects.people import People
from offshift_projects.projects import Projects
from offshift_projects.quotas import Quotas
from offshift_projects.settings import ProjectsSettings
from offshift_projects.sign_ins import SignIns
from offshift_projects.values import Values
from offshift_projects.vault import Vault

SWEEP_SECONDS = 3600


async def start(service: Service) -> None:
    settings, bus = ProjectsSettings(), service.bus
    database = service.open_database(settings)
    vault = await Vault.open(database)
    logs, outbox = await Logs.open(database), Outbox(database, bus)
    github = GitHubSettings()
    app = App.of(github, await service.resources.enter_async_context(open_api(github)))
    directory, keys = DirectoryLog(logs, outbox, bus), Keys(logs, outbox, bus, vault, app)
    people, models, ledger = People(directory), Models(settings, keys), Ledger(logs, outbox, bus)
    quotas = Quotas(ledger, directory, bus)
    for part in (outbox, directory, keys, ledger):
        await part.start()
    held = await HeldAnswers.open(database, vault)
    projects, values = Projects(directory, models), Values(directory, vault, models)
    assistant = await start_boots(bus, logs, outbox, projects, values, keys, models, settings.boot_help_tries)
    handlers = Handlers(people, vault, keys, models, held, assistant, directory, ledger)

    people.register(bus)
    projects.register(bus)
    values.register(bus)
    quotas.register()
    await Accounts(database, vault, projects, values).start(bus)
    Admissions(bus, directory, values, keys, models, quotas).register()
    handlers.register(bus)
    await SignIns(database, directory, people).start(bus)
    Exports(logs, bus, shared={DIRECTORY_LOG, KEYS_LOG}).register()
    await bus.serve()

    await consume(bus, PromptSettled, handlers.prompt_settled, at_once=2)
    await consume(bus, ModelUsed, quotas.model_used, at_once=2)

    async def sweep_values() -> None:
        await vault.sweep((await keys.ring()).value_ids | (await directory.read()).value_ids)

    service.tasks.spawn(every(SWEEP_SECONDS, sweep_values))
    service.tasks.spawn(every(SWEEP_SECONDS, held.sweep))
