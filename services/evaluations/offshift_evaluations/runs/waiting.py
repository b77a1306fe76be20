"""A run's wait for its sandbox. It is a row with a deadline: news of a boot only says when to look again."""

from datetime import UTC, datetime

from offshift_chassis.bus import Bus
from offshift_chassis.errands import release
from offshift_contracts.commands import GetSession
from offshift_contracts.limits import FAILURE_CHARACTERS
from offshift_contracts.people import ADMIN
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import BootProject, GetProjectSandbox
from offshift_contracts.values import Failure
from offshift_contracts.views import SandboxState
from offshift_evaluations.access import is_deleted, scrubbed
from offshift_evaluations.explorations.explorations import Explorations
from offshift_evaluations.runs.errands import verify_session
from offshift_evaluations.runs.rules import PROJECT_DELETED, SANDBOX_STOPPED, Decision
from offshift_evaluations.runs.runs import Runs
from offshift_evaluations.runs.state import Run

# The answer may wait for the git host to name its newest commit, and each repeat asks that host again.
LISTING_SECONDS, LISTING_PATIENCE_SECONDS = 8, 60


class Waiting:
    def __init__(self, bus: Bus, runs: Runs, explorations: Explorations) -> None:
        self._bus, self._runs, self._explorations = bus, runs, explorations

    async def begin(self, state: Run) -> None:
        asked = state.asked
        if state.stage == "requested":
            boot = BootProject(person=asked.person, project=asked.project, request=state.own_boot)
            boot = boot.but(if_needed=not asked.options.boot, newest=not await self._is_shared(state))
            if asked.verifies:
                await self._bus.ask(verify_session(state))
            else:
                await self._bus.ask(boot, timeout=LISTING_SECONDS, patience=LISTING_PATIENCE_SECONDS)
        state = await self._runs.decide(asked.run, Decision.await_sandbox, cause="boot")
        if state.has_ended and asked.verifies:
            # Its end may have come before the session had started, and found nothing to release.
            await release(self._bus, ADMIN, state.own_boot)
        await self.look(asked.run)

    async def look(self, run: str) -> None:
        state = await self._runs.read(run)
        if state.stage == "waiting":
            try:
                await self._look(state)
            except Refusal as refusal:
                await self.refused(state, refusal)

    async def refused(self, state: Run, refusal: Refusal) -> None:
        """End the run with this reason, unless asking again may work."""
        if refusal.is_passing:
            raise refusal
        failure, asked = refusal.failure, state.asked
        if await is_deleted(self._bus, asked.project, asked.project_id):
            failure = PROJECT_DELETED
        await self._runs.decide(asked.run, lambda it: it.end(failure), cause="refused")

    async def tick(self) -> None:
        for run in await self._runs.overdue(datetime.now(UTC)):
            await self._runs.decide(run, Decision.tick, cause="deadline")

    async def _is_shared(self, state: Run) -> bool:
        """Whether replacing the project's sandbox would end an exploration or another run."""
        project = state.asked.project_id
        runs = [await self._runs.read(run) for run in await self._runs.under_way(project)]
        is_running = any(run.stage == "running" and not run.asked.verifies for run in runs)
        return is_running or bool(await self._explorations.open_in(project))

    async def _look(self, state: Run) -> None:
        asked = state.asked
        sandbox, session, error = await self._sandbox_of(state)
        # Last, since deleting a project also stops its sandbox.
        if await is_deleted(self._bus, asked.project, asked.project_id):
            failure = PROJECT_DELETED
        elif sandbox == "booting":
            return
        elif sandbox == "ready" and session:
            commit = (await self._bus.ask(GetSession(person=ADMIN, session=session))).base
            await self._runs.decide(asked.run, lambda it: it.sandbox_ready(session, commit), cause="boot")
            return
        elif sandbox == "failed":
            [clean] = await scrubbed(self._bus, asked.project_id, [error or ""])
            first_line = clean.strip().partition("\n")[0][:FAILURE_CHARACTERS]
            failure = Failure(code="boot_failed", message=f"the boot failed: {first_line}")
        else:
            failure = SANDBOX_STOPPED
        await self._runs.decide(asked.run, lambda it: it.sandbox_lost(failure), cause="boot")

    async def _sandbox_of(self, state: Run) -> tuple[SandboxState, str | None, str | None]:
        """Its state, its session, and why it failed."""
        if not state.asked.verifies:
            own = await self._bus.ask(GetProjectSandbox(person=ADMIN, project=state.asked.project))
            return own.state, own.session, own.error
        view = await self._bus.ask(GetSession(person=ADMIN, session=state.own_boot))
        if view.outcome is None:
            return "booting", view.session, None
        return "failed" if view.outcome == "failed" else view.sandbox, view.session, view.error or view.reason
