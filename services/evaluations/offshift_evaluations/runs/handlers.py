"""What people ask of a project's runs."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from pydantic import ValidationError

from offshift_chassis.bus import Bus, describe
from offshift_contracts import evaluations as requests
from offshift_contracts.access import Permission
from offshift_contracts.evaluations import ModelChoice, RunOptions, RunView
from offshift_contracts.ids import derived_id
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ProjectSettings
from offshift_contracts.scenarios import Scenario
from offshift_contracts.values import Failure
from offshift_evaluations.access import require
from offshift_evaluations.runs.describe import case_views, fix_view, run_view
from offshift_evaluations.runs.errands import fix_session
from offshift_evaluations.runs.runs import Runs
from offshift_evaluations.runs.state import Run, no_such_run
from offshift_evaluations.scenarios.library import Library


class RunRequests:
    def __init__(self, bus: Bus, runs: Runs, library: Library, wait_seconds: float) -> None:
        self._bus, self._runs, self._library, self._wait_seconds = bus, runs, library, wait_seconds

    def register(self) -> None:
        self._bus.on(requests.StartRun, self._start, senders={"gateway"})
        self._bus.on(requests.ListRuns, self._list, senders={"gateway"})
        self._bus.on(requests.GetRun, self._get, senders={"gateway"})
        self._bus.on(requests.StopRun, self._stop, senders={"gateway"})
        self._bus.on(requests.FixRun, self._fix, senders={"gateway"})

    async def _start(self, request: requests.StartRun, sender: str) -> RunView:
        project = await require(self._bus, request.person, request.project, "run_session")
        state, given = await self._runs.read(request.run), RunOptions(**dict(request))
        asked_as = derived_id(given.model_dump_json(exclude_defaults=True))
        if not state.request:
            models = dict.fromkeys(_settled(each, project.settings) for each in request.models or [ModelChoice()])
            options = given.but(models=tuple(models), judge=_settled(request.judge, project.settings))
            requested = requests.RunRequested(
                run=request.run,
                project=project.project,
                project_id=project.id,
                person=request.person,
                scenarios=_chosen((await self._library.read(project.id)).scenarios, options),
                options=options,
                wait_seconds=self._wait_seconds,
                asked_as=asked_as,
            )
            state = await self._runs.decide(
                request.run, lambda it: it.request(requested), actor=request.person, cause=request.message_name
            )
        if _in_project(state, project.id).asked.asked_as != asked_as:
            raise _key_reused(f"run {request.run}")
        return await self._view(state)

    async def _list(self, request: requests.ListRuns, sender: str) -> requests.RunList:
        project = await require(self._bus, request.person, request.project, "read_project")
        return requests.RunList(runs=await self._runs.page(project.id, request.after, request.limit))

    async def _get(self, request: requests.GetRun, sender: str) -> RunView:
        state = await self._read(request, "read_project")
        return await self._view(state) if request.cases else run_view(state, ())

    async def _stop(self, request: requests.StopRun, sender: str) -> RunView:
        await self._read(request, "run_session")
        failure = Failure(code="stopped", message=f"{request.person} stopped it")
        state = await self._runs.decide(
            request.run, lambda it: it.end(failure), actor=request.person, cause=request.message_name
        )
        return await self._view(state)

    async def _fix(self, request: requests.FixRun, sender: str) -> requests.RunFixView:
        project = await require(self._bus, request.person, request.project, "run_session")
        state = _in_project(await self._runs.read(request.run), project.id)
        if verifies := state.asked.verifies:
            detail = f"this run verifies a fix; go on with `offshift send {verifies.fix} PROMPT`, which is verified too"
            raise Refusal("nothing_to_fix", detail, HTTPStatus.CONFLICT)
        if not (state.has_ended and state.failures):
            detail = "no scenario failed in this run" if state.has_ended else "this run has not ended"
            raise Refusal("nothing_to_fix", detail, HTTPStatus.CONFLICT)
        choice = _settled(ModelChoice(agent=request.agent, model=request.model), project.settings)
        try:
            await self._bus.ask(fix_session(state, request, choice))
        except ValidationError as error:
            raise Refusal("invalid_request", describe(error)) from None
        except Refusal as refusal:
            if refusal.code != "session_exists":
                raise
            raise _key_reused(f"session {request.session}") from None
        state = await self._runs.decide(
            request.run, lambda it: it.fix_started(request.session), actor=request.person, cause=request.message_name
        )
        return fix_view(state, request.session)

    async def _read(self, request: requests.AtRun[Any], permission: Permission) -> Run:
        project = await require(self._bus, request.person, request.project, permission)
        return _in_project(await self._runs.read(request.run), project.id)

    async def _view(self, state: Run) -> RunView:
        verifies = state.asked.verifies
        return run_view(state, tuple(case_views(state, await self._runs.read(verifies.run) if verifies else None)))


def _key_reused(started: str) -> Refusal:
    detail = f"this request's key already started {started} with other options; use a new key"
    return Refusal("idempotency_key_reused", detail, HTTPStatus.CONFLICT)


def _in_project(state: Run, project_id: str) -> Run:
    if state.asked.project_id != project_id:
        raise no_such_run()
    return state


def _settled(choice: ModelChoice, settings: ProjectSettings) -> ModelChoice:
    """Named in full, so that a result says whose it is, and a verification uses the same."""
    if choice.agent == "shell":
        raise Refusal("unknown_agent", "the shell agent has no model, so it cannot try, judge or fix a scenario")
    agent = choice.agent or (settings.agent if settings.agent not in (None, "shell") else "claude")
    return ModelChoice(agent=agent, model=choice.model or (settings.model if agent == settings.agent else None))


def _chosen(scenarios: Sequence[Scenario], options: RunOptions) -> tuple[Scenario, ...]:
    """A run of nothing, or of less than was asked for, must not pass."""
    if not scenarios:
        detail = "the project has no scenarios; `offshift explore` proposes some, and `offshift scenario` imports them"
        raise Refusal("no_scenarios", detail, HTTPStatus.CONFLICT)
    keys, groups = set(options.scenarios), set(options.groups)
    for kind, unknown in (
        ("scenario", keys - {each.key for each in scenarios}),
        ("group", groups - {each.group for each in scenarios}),
    ):
        if unknown:
            raise Refusal("scenario_not_found", f"there is no {kind} {min(unknown)}", HTTPStatus.NOT_FOUND)
    return tuple(each for each in scenarios if each.key in keys or each.group in groups or not (keys or groups))
