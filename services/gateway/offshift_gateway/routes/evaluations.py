"""The routes of a project's scenarios and their runs. The evaluations service checks the person's rights."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import ConfigDict, Field

from offshift_chassis.bus import Bus
from offshift_contracts import evaluations, scenarios
from offshift_contracts.boots import Name
from offshift_contracts.evaluations import RunView
from offshift_contracts.ids import Id, derived_id
from offshift_gateway.entrance import JsonRoute
from offshift_gateway.schemas import Body
from offshift_gateway.senders import SentBy


class NewScenarios(Body):
    yaml: str = Field(max_length=scenarios.FILE_CHARACTERS)
    replace: bool = Field(default=False, description="Change those whose key exists. Without it, that is refused.")
    prune: bool = Field(default=False, description="Remove those that the file lacks.")


class NewRun(evaluations.RunOptions):
    model_config = ConfigDict(extra="forbid", defer_build=False)


class NewFix(evaluations.FixOptions):
    model_config = ConfigDict(extra="forbid", defer_build=False)


def evaluation_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/projects/{project}", tags=["evaluations"], route_class=JsonRoute)

    @router.get("/scenarios")
    async def list_scenarios(request: Request, project: Name) -> scenarios.ScenarioList:
        return await bus.ask(scenarios.ListScenarios(person=request.user, project=project))

    @router.get("/scenario-file")
    async def export_scenarios(request: Request, project: Name) -> scenarios.ScenarioFile:
        return await bus.ask(scenarios.ExportScenarios(person=request.user, project=project), timeout=10)

    @router.post("/scenario-file")
    async def import_scenarios(sender: SentBy, project: Name, body: NewScenarios) -> scenarios.Imported:
        """All of them, or none. `replace` and `prune` need `replace_scenarios`."""
        once = derived_id(*sender, body.model_dump_json())
        asked = scenarios.ImportScenarios(person=sender.person, project=project, request=once, **dict(body))
        return await bus.ask(asked, timeout=10)

    @router.delete("/scenarios/{scenario}", status_code=HTTPStatus.NO_CONTENT)
    async def remove_scenario(sender: SentBy, project: Name, scenario: scenarios.Key) -> None:
        once = derived_id(*sender, scenario)
        await bus.ask(scenarios.RemoveScenario(person=sender.person, project=project, request=once, key=scenario))

    @router.post("/runs", status_code=HTTPStatus.CREATED)
    async def start_run(sender: SentBy, project: Name, body: NewRun | None = None) -> RunView:
        """Run scenarios in the project's sandbox, which is booted if need be."""
        run, options = derived_id(*sender, project), body or NewRun()
        return await bus.ask(evaluations.StartRun(person=sender.person, project=project, run=run, **dict(options)))

    @router.get("/runs")
    async def list_runs(
        request: Request, project: Name, after: Id | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 50
    ) -> evaluations.RunList:
        """Newest first, from the one after `after`."""
        return await bus.ask(evaluations.ListRuns(person=request.user, project=project, after=after, limit=limit))

    @router.get("/runs/{run}")
    async def get_run(request: Request, project: Name, run: Id, cases: bool = True) -> RunView:
        """`cases=false` leaves the results out, for polling."""
        return await bus.ask(evaluations.GetRun(person=request.user, project=project, run=run, cases=cases))

    @router.post("/runs/{run}/stop")
    async def stop_run(request: Request, project: Name, run: Id) -> RunView:
        return await bus.ask(evaluations.StopRun(person=request.user, project=project, run=run))

    @router.post("/runs/{run}/fix", status_code=HTTPStatus.CREATED)
    async def fix_run(sender: SentBy, project: Name, run: Id, body: NewFix | None = None) -> evaluations.RunFixView:
        """Start a session from the run's failures. Each change that it makes is verified by a run of all scenarios."""
        session, options = derived_id(*sender, run), body or NewFix()
        return await bus.ask(
            evaluations.FixRun(person=sender.person, project=project, run=run, session=session, **dict(options))
        )

    return router
