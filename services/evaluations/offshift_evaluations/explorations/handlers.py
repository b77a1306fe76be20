"""What people ask of explorations."""

from typing import Any

from offshift_contracts import explorations as requests
from offshift_contracts.access import Permission
from offshift_contracts.explorations import ExplorationList, ExplorationOptions, ExplorationStarted, ExplorationView
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ProjectSettings
from offshift_evaluations.access import require, scrubbed
from offshift_evaluations.explorations import review, rules
from offshift_evaluations.explorations.describe import view_of
from offshift_evaluations.explorations.explorations import Command, Explorations
from offshift_evaluations.explorations.state import Exploration, no_such_exploration
from offshift_evaluations.shared import Shared
from offshift_evaluations.stage import ready_sandbox


class ExplorationRequests:
    def __init__(self, shared: Shared, explorations: Explorations) -> None:
        self._bus, self._library, self._explorations = shared.bus, shared.library, explorations

    def register(self) -> None:
        self._bus.on(requests.StartExploration, self._start, senders={"gateway"})
        self._bus.on(requests.ListExplorations, self._list, senders={"gateway"})
        self._bus.on(requests.GetExploration, self._get, senders={"gateway"})
        self._bus.on(requests.StopExploration, self._stop, senders={"gateway"})
        self._bus.on(requests.ReviewCandidates, self._review, senders={"gateway"})
        self._bus.on(requests.EditCandidate, self._edit, senders={"gateway"})

    async def _start(self, request: requests.StartExploration, sender: str) -> ExplorationView:
        project = await require(self._bus, request.person, request.project, "run_session")
        if (await self._explorations.read(request.exploration)).start:
            return view_of(await self._find(request, "run_session"))
        options = _with_agent(ExplorationOptions.model_validate(dict(request)), project.settings)
        if options.focus:
            [focus] = await scrubbed(self._bus, project.id, [options.focus])
            options = options.but(focus=focus)
        started = ExplorationStarted(
            exploration=request.exploration,
            project=project.project,
            project_id=project.id,
            person=request.person,
            sandbox_session=await ready_sandbox(self._bus, request.person, request.project),
            options=options,
        )
        return view_of(await self._explorations.add(started))

    async def _list(self, request: requests.ListExplorations, sender: str) -> ExplorationList:
        project = await require(self._bus, request.person, request.project, "read_project")
        return ExplorationList(explorations=await self._explorations.page(project.id, request.after, request.limit))

    async def _get(self, request: requests.GetExploration, sender: str) -> ExplorationView:
        return view_of(await self._find(request, "read_project"))

    async def _stop(self, request: requests.StopExploration, sender: str) -> ExplorationView:
        await self._find(request, "run_session")
        return await self._decide(request, lambda state, now: rules.end(state, "stopped"))

    async def _review(self, request: requests.ReviewCandidates, sender: str) -> ExplorationView:
        found, verdict = await self._find(request, "run_session"), request.verdict
        candidates = review.to_change(found, request.request, request.candidates, verdict)
        if verdict == "accepted" and candidates:
            await self._library.add(
                found.started.project_id,
                [candidate.scenario for candidate in candidates],
                person=request.person,
                request=request.request,
                source=request.exploration,
            )
        return await self._decide(
            request, lambda state, now: review.give_verdict(state, request.request, candidates, verdict)
        )

    async def _edit(self, request: requests.EditCandidate, sender: str) -> ExplorationView:
        found = await self._find(request, "run_session")
        await self._library.refuse_secrets(found.started.project_id, [request.scenario])
        return await self._decide(
            request, lambda state, now: review.edit(state, request.request, request.candidate, request.scenario)
        )

    async def _find(self, request: requests.AtExploration[Any], permission: Permission) -> Exploration:
        project = await require(self._bus, request.person, request.project, permission)
        state = await self._explorations.read(request.exploration)
        if state.started.project_id != project.id:
            raise no_such_exploration()
        return state

    async def _decide(self, request: requests.AtExploration[Any], command: Command) -> ExplorationView:
        who = {"actor": request.person, "cause": request.message_name}
        return view_of(await self._explorations.decide(request.exploration, command, **who))


def _with_agent(options: ExplorationOptions, settings: ProjectSettings) -> ExplorationOptions:
    """The `shell` agent would run the explorer's prompt as a script."""
    if options.agent == "shell":
        raise Refusal("unknown_agent", "the shell agent has no model, so it cannot explore")
    return options.but(agent="claude") if not options.agent and settings.agent == "shell" else options
