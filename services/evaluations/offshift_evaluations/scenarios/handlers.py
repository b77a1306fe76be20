"""What people ask of a project's scenarios."""

import asyncio

from offshift_chassis.bus import Bus
from offshift_contracts import scenarios as requests
from offshift_contracts.message import Done, Event
from offshift_contracts.scenarios import Imported, keys_of
from offshift_evaluations.access import require
from offshift_evaluations.scenarios import rules
from offshift_evaluations.scenarios.library import Library

IMPORT = "import"


class ScenarioRequests:
    def __init__(self, bus: Bus, library: Library) -> None:
        self._bus, self._library = bus, library

    def register(self) -> None:
        self._bus.on(requests.ListScenarios, self._list, senders={"gateway"})
        self._bus.on(requests.ExportScenarios, self._export, senders={"gateway", "projects"})
        self._bus.on(requests.ImportScenarios, self._import, senders={"gateway"})
        self._bus.on(requests.RemoveScenario, self._remove, senders={"gateway"})

    async def _list(self, request: requests.ListScenarios, sender: str) -> requests.ScenarioList:
        project = await require(self._bus, request.person, request.project, "read_project")
        return requests.ScenarioList(scenarios=tuple((await self._library.read(project.id)).kept.values()))

    async def _export(self, request: requests.ExportScenarios, sender: str) -> requests.ScenarioFile:
        from offshift_evaluations.scenarios import files

        project = await require(self._bus, request.person, request.project, "read_project")
        scenarios = (await self._library.read(project.id)).scenarios
        return requests.ScenarioFile(yaml=await asyncio.to_thread(files.write, scenarios), count=len(scenarios))

    async def _import(self, request: requests.ImportScenarios, sender: str) -> Imported:
        from offshift_evaluations.scenarios import files

        replaces = request.replace or request.prune
        project = await require(
            self._bus, request.person, request.project, "replace_scenarios" if replaces else "run_session"
        )
        scenarios = await asyncio.to_thread(files.read, request.yaml)
        await self._library.refuse_secrets(project.id, scenarios)
        keys = keys_of(scenarios)

        def change(shelf: rules.Shelf) -> list[Event]:
            removed = sorted(shelf.kept.keys() - set(keys)) if request.prune else ()
            return rules.change(shelf, request.request, IMPORT, scenarios, replace=request.replace, removed=removed)

        shelf = await self._library.decide(project.id, change, actor=request.person, cause=request.message_name)
        done = shelf.requests.get(request.request, Imported())
        touched = {*done.added, *done.changed}
        return done.but(unchanged=tuple(key for key in keys if key not in touched))

    async def _remove(self, request: requests.RemoveScenario, sender: str) -> Done:
        project = await require(self._bus, request.person, request.project, "replace_scenarios")
        await self._library.decide(
            project.id,
            lambda shelf: rules.change(shelf, request.request, "", (), removed=[request.key]),
            actor=request.person,
            cause=request.message_name,
        )
        return Done()
