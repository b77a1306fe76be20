"""The routes of a project's explorations. The evaluations service checks the person's rights."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request
from pydantic import ConfigDict, Field

from offshift_chassis.bus import Bus
from offshift_contracts import explorations as requests
from offshift_contracts.boots import Name
from offshift_contracts.explorations import MOST_CANDIDATES, CandidateNumbers, ExplorationList, ExplorationView, Verdict
from offshift_contracts.ids import Id, derived_id
from offshift_contracts.scenarios import Scenario
from offshift_gateway.entrance import JsonRoute
from offshift_gateway.schemas import Body
from offshift_gateway.senders import Sender, SentBy


class NewExploration(requests.ExplorationOptions):
    model_config = ConfigDict(extra="forbid")


class EditedScenario(Scenario):
    # FastAPI warns of a body whose schema is built late.
    model_config = ConfigDict(defer_build=False)


class CandidateReview(Body):
    candidates: CandidateNumbers
    verdict: Verdict = Field(description="`accepted` makes them scenarios; `proposed` reconsiders rejected ones.")


def exploration_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/projects/{project}/explorations", tags=["explorations"], route_class=JsonRoute)

    async def change(
        command: type[requests.ChangeCandidates], sender: Sender, project: str, exploration: str, **fields: Any
    ) -> ExplorationView:
        request = derived_id(*sender, exploration, repr(fields))
        return await bus.ask(
            command(person=sender.person, project=project, exploration=exploration, request=request, **fields)
        )

    @router.post("", status_code=HTTPStatus.ACCEPTED)
    async def start_exploration(sender: SentBy, project: Name, body: NewExploration | None = None) -> ExplorationView:
        """Have an agent walk the app in the project's own sandbox. 409: `sandbox_not_ready`, `exploration_running`."""
        exploration = derived_id(*sender, project, "exploration")
        options = dict(body or NewExploration())
        return await bus.ask(
            requests.StartExploration(person=sender.person, project=project, exploration=exploration, **options)
        )

    @router.get("")
    async def list_explorations(
        request: Request, project: Name, after: Id | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 50
    ) -> ExplorationList:
        """Newest first, from the one after `after`."""
        return await bus.ask(requests.ListExplorations(person=request.user, project=project, after=after, limit=limit))

    @router.get("/{exploration}")
    async def get_exploration(request: Request, project: Name, exploration: Id) -> ExplorationView:
        return await bus.ask(requests.GetExploration(person=request.user, project=project, exploration=exploration))

    @router.post("/{exploration}/stop")
    async def stop_exploration(request: Request, project: Name, exploration: Id) -> ExplorationView:
        """It goes to review with what it has found."""
        return await bus.ask(requests.StopExploration(person=request.user, project=project, exploration=exploration))

    @router.post("/{exploration}/review")
    async def review_candidates(
        sender: SentBy, project: Name, exploration: Id, body: CandidateReview
    ) -> ExplorationView:
        """Accept, reject or reconsider candidates: all of them, or none."""
        return await change(requests.ReviewCandidates, sender, project, exploration, **dict(body))

    @router.put("/{exploration}/candidates/{candidate}")
    async def edit_candidate(
        sender: SentBy,
        project: Name,
        exploration: Id,
        candidate: Annotated[int, Path(ge=1, le=MOST_CANDIDATES)],
        body: EditedScenario,
    ) -> ExplorationView:
        """Replace the scenario of a candidate that awaits review. Changed steps lose their evidence."""
        return await change(requests.EditCandidate, sender, project, exploration, candidate=candidate, scenario=body)

    return router
