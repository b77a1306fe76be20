"""What a project's sandbox learns from sessions and from the directory. News may come twice, and in any order."""

from collections.abc import Callable

from offshift_chassis.bus import Bus
from offshift_chassis.consumer import consume
from offshift_chassis.errands import release
from offshift_chassis.listing import HEADS, PUBLISHED
from offshift_contracts.envelope import Record
from offshift_contracts.events import PromptSettled, SessionFailed
from offshift_contracts.people import ADMIN
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import ProjectBootFailed
from offshift_contracts.projects import GetSessionSpec, ProjectChanged, ProjectDeleted
from offshift_contracts.reports import SandboxReady
from offshift_contracts.values import Failure
from offshift_projects.admission import has_secrets
from offshift_projects.boots.history import History, read_history
from offshift_projects.boots.rules import MENDABLE, Decision
from offshift_projects.boots.sandboxes import ProjectSandboxes
from offshift_projects.boots.state import ProjectSandbox
from offshift_projects.projects import Projects
from offshift_projects.state import Project

PART = "boots"


class News:
    def __init__(self, bus: Bus, projects: Projects, sandboxes: ProjectSandboxes) -> None:
        self._bus, self._projects, self._sandboxes = bus, projects, sandboxes

    async def start(self) -> None:
        await consume(self._bus, PromptSettled, self._prompt_settled, part=PART)
        await consume(self._bus, SessionFailed, self._session_failed, part=PART)
        await consume(self._bus, SandboxReady, self._sandbox_ready, part=PART)
        await consume(self._bus, ProjectChanged, self._project_changed, sender=self._bus.name, part=PART)
        await consume(self._bus, ProjectDeleted, self._project_deleted, sender=self._bus.name, part=PART)

    async def _prompt_settled(self, settled: PromptSettled, record: Record) -> None:
        if settled.caller != self._bus.name or not settled.reply_to:
            return
        session, project = record.subject, await self._projects.find(settled.reply_to)
        state = await self._sandboxes.read(settled.reply_to)
        error = settled.why_not_completed

        async def decide(command: Callable[[Decision], None]) -> None:
            nonlocal state
            state = await self._decide(settled.reply_to, command, record)

        if not project:
            await decide(lambda decision: decision.stop(ADMIN, "project_deleted"))
        elif state.install_in(session, settled.prompt):
            await decide(
                lambda it: it.install_step_ended(
                    session, settled.prompt, settled.outcome, settled.branch, error, settled.pull_request
                )
            )
        elif state.help_in(session):
            changed = (await read_history(self._bus, session)).changed_files
            await decide(lambda decision: decision.help_ended(session, error, changed_files=changed))
        elif settled.outcome == "completed":
            await decide(lambda decision: decision.boot_succeeded(session))
        elif not settled.failure:
            await decide(lambda decision: decision.boot_cancelled(session))
        elif state.is_booting(session):
            failed = _failed(await read_history(self._bus, session), settled.failure)
            offer = await self._sandboxes.offer(project)
            await decide(lambda decision: decision.boot_failed(failed, offer))
        if session not in state.wanted_sessions:
            await release(self._bus, ADMIN, session)

    async def _session_failed(self, event: SessionFailed, record: Record) -> None:
        if event.failure.code not in MENDABLE:
            return
        if not (project := await self._project_at_default_ref(record.subject)):
            return
        history = await read_history(self._bus, record.subject)
        # After a turn, the steps may be the agent's.
        if not history.turns and (started_at := history.started_at):
            failed, offer = _failed(history, event.failure), await self._sandboxes.offer(project)
            await self._decide(project.id, lambda it: it.session_failed_to_boot(failed, started_at, offer), record)

    async def _sandbox_ready(self, event: SandboxReady, record: Record) -> None:
        project = await self._project_at_default_ref(record.subject)
        if not (project and (await self._sandboxes.read(project.id)).tries):
            return
        if started_at := (await read_history(self._bus, record.subject)).started_at:
            await self._decide(project.id, lambda it: it.session_booted(record.subject, started_at), record)

    async def _project_at_default_ref(self, session: str) -> Project | None:
        """The project, if this is an ordinary session that boots just as the project's own sandbox would."""
        spec = (await self._bus.ask(GetSessionSpec(session=session))).spec
        project = await self._projects.find(spec.project_id) if spec.project_id else None
        if not project or spec.errand or not has_secrets(spec, project):
            return None
        # Of the approved refs, only the default branch is neither listed nor one of offshift's own.
        return None if spec.approved_as or (spec.ref or "").removeprefix(HEADS).startswith(PUBLISHED) else project

    async def _project_changed(self, event: ProjectChanged, record: Record) -> None:
        project, boot = await self._projects.find(event.project_id), (await self._sandboxes.read(event.project_id)).boot
        if not (project and boot):
            return
        try:
            repository = (await self._bus.ask(GetSessionSpec(session=boot.session))).spec.repository
        except Refusal as refusal:
            if refusal.is_passing:
                raise
            return

        def stop(decision: Decision) -> None:
            if decision.state.boot and decision.state.boot.session == boot.session:
                decision.stop(record.actor, "repository_changed")

        if repository != project.settings.repository:
            await self._decide(project.id, stop, record)

    async def _project_deleted(self, event: ProjectDeleted, record: Record) -> None:
        await self._decide(event.project_id, lambda decision: decision.stop(record.actor, "project_deleted"), record)

    async def _decide(self, project_id: str, command: Callable[[Decision], None], record: Record) -> ProjectSandbox:
        return await self._sandboxes.decide(project_id, command, actor=self._bus.name, cause=record.id)


def _failed(history: History, failure: Failure) -> ProjectBootFailed:
    assert history.started
    session, person = history.started.session, history.started.owner
    return ProjectBootFailed(session=session, person=person, base=history.base, failure=failure)
