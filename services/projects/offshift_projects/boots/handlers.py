"""What people ask of a project's sandbox."""

from collections.abc import Callable

from offshift_chassis.bus import Bus
from offshift_chassis.git import GitError, GitFailure
from offshift_chassis.listing import list_refs
from offshift_contracts import project_sandbox as requests
from offshift_contracts.access import Permission
from offshift_contracts.commands import GetSession
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import ChangeProjectSandbox, ProjectSandboxView
from offshift_contracts.values import Cause
from offshift_projects.boots.describe import sandbox_view
from offshift_projects.boots.rules import Decision
from offshift_projects.boots.sandboxes import ProjectSandboxes
from offshift_projects.boots.state import ProjectSandbox
from offshift_projects.keys import Keys
from offshift_projects.projects import Projects
from offshift_projects.state import Project
from offshift_projects.values import Values


class SandboxRequests:
    def __init__(self, bus: Bus, projects: Projects, values: Values, keys: Keys, sandboxes: ProjectSandboxes) -> None:
        self._bus, self._projects, self._values, self._sandboxes = bus, projects, values, sandboxes
        self._keys = keys

    def register(self) -> None:
        self._bus.on(requests.GetProjectSandbox, self._get, senders={"gateway", "evaluations"})
        self._bus.on(requests.BootProject, self._boot, senders={"gateway", "evaluations"})
        self._bus.on(requests.StopProjectSandbox, self._stop, senders={"gateway"})
        self._bus.on(requests.AskForHelp, self._ask_for_help, senders={"gateway"})
        self._bus.on(requests.AcceptFix, self._accept, senders={"gateway"})
        self._bus.on(requests.PublishInstallChange, self._publish, senders={"gateway"})

    async def _get(self, request: requests.GetProjectSandbox, sender: str) -> ProjectSandboxView:
        project = await self._projects.require(request.person, "read_project", request.project)
        return await self._view(request.person, await self._sandboxes.read(project.id))

    async def _boot(self, request: requests.BootProject, sender: str) -> ProjectSandboxView:
        project = await self._require(request, "run_session")
        state = await self._sandboxes.read(project.id)
        seen = await self._view(request.person, state) if request.if_needed else None
        if seen and request.newest and seen.state == "ready" and await self._is_behind(request.person, project, state):
            seen = seen.but(state="stopped")

        def boot(decision: Decision) -> None:
            if not seen or decision.state.needs_boot(seen):
                decision.boot(request.request, request.person, fresh=request.fresh)

        return await self._decide(request, project, boot)

    async def _is_behind(self, person: str, project: Project, state: ProjectSandbox) -> bool:
        """A fix that is not yet published keeps its commit."""
        if not state.boot or (state.fix and not state.is_published):
            return False
        remote = await self._keys.remote(project.settings.repository)
        try:
            listing = await list_refs(remote)
            newest = listing.refs.get(listing.find_default() or "")
        except (GitError, GitFailure) as error:
            raise Refusal(Cause.CLONE_FAILED, f"the repository's newest commit is not known: {error}") from None
        return newest != (await self._bus.ask(GetSession(person=person, session=state.boot.session))).base

    async def _stop(self, request: requests.StopProjectSandbox, sender: str) -> ProjectSandboxView:
        project = await self._require(request, "run_session")
        return await self._decide(request, project, lambda decision: decision.stop(request.person))

    async def _ask_for_help(self, request: requests.AskForHelp, sender: str) -> ProjectSandboxView:
        project = await self._require(request, "run_session")
        offer, hint = await self._sandboxes.offer(project), request.hint
        if hint:
            [hint] = await self._values.scrubbed(project, [hint])
        return await self._decide(
            request,
            project,
            lambda decision: decision.ask_for_help(request.request, request.person, offer, hint),
        )

    async def _accept(self, request: requests.AcceptFix, sender: str) -> ProjectSandboxView:
        """Accepted steps have the project's secrets and may reach any public host, like an approved ref's."""
        project = await self._require(request, "manage_project_secrets")
        if any(secret.provider for secret in project.secrets):
            await self._require(request, "manage_credentials")
        return await self._decide(
            request, project, lambda decision: decision.accept(request.fix, request.request, request.person)
        )

    async def _publish(self, request: requests.PublishInstallChange, sender: str) -> ProjectSandboxView:
        project = await self._require(request, "publish_pull_request")
        seen = (await self._view(request.person, await self._sandboxes.read(project.id))).state
        return await self._decide(
            request, project, lambda decision: decision.publish(request.request, request.person, seen)
        )

    async def _require(self, request: ChangeProjectSandbox, permission: Permission) -> Project:
        return await self._projects.require(request.person, permission, request.project)

    async def _decide(
        self, request: ChangeProjectSandbox, project: Project, command: Callable[[Decision], None]
    ) -> ProjectSandboxView:
        state = await self._sandboxes.decide(
            project.id,
            lambda decision: decision.once(request.request, command),
            actor=request.person,
            cause=request.message_name,
        )
        return await self._view(request.person, state)

    async def _view(self, person: str, state: ProjectSandbox) -> ProjectSandboxView:
        live = None
        if wanted := state.wanted_sessions:
            try:
                live = await self._bus.ask(GetSession(person=person, session=wanted[-1]))
            except Refusal as refusal:
                if refusal.code != "session_not_found":
                    raise
        if state.fix and state.fix.accepted:
            # As when a boot starts from it: a follow-up may have changed the work since it was read.
            prompts = (await self._bus.ask(GetSession(person=person, session=state.fix.session))).prompts
            state = state.but(fix=state.fix.but(accepted=len(prompts) == 1))
        return sandbox_view(state, self._sandboxes.most_tries, live)
