"""Carrying out what a sandbox's log has decided. Each step follows a committed event, and may run twice."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from pydantic import ValidationError

from offshift_chassis.bus import Bus, describe
from offshift_chassis.consumer import consume
from offshift_chassis.errands import release
from offshift_contracts import project_sandbox as events
from offshift_contracts.commands import Enqueue, GetSession, PublishAgain, SendPrompt, StartSession
from offshift_contracts.envelope import Record
from offshift_contracts.people import ADMIN
from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import ExportScenarios
from offshift_contracts.values import Failure
from offshift_projects.boots.errands import boot_session, help_session
from offshift_projects.boots.history import read_history
from offshift_projects.boots.install import SCENARIOS_FILE, install_files, install_script
from offshift_projects.boots.rules import Decision
from offshift_projects.boots.sandboxes import ProjectSandboxes
from offshift_projects.boots.state import ProjectSandbox
from offshift_projects.projects import Projects
from offshift_projects.state import Project

EventT = TypeVar("EventT", bound=events.ProjectSandboxEvent)


class Dispatcher:
    def __init__(self, bus: Bus, projects: Projects, sandboxes: ProjectSandboxes) -> None:
        self._bus, self._projects, self._sandboxes = bus, projects, sandboxes

    async def start(self) -> None:
        await self._on(events.ProjectBootStarted, self._start_boot)
        await self._on(events.HelpStarted, self._start_help)
        await self._on(events.InstallChangeRequested, self._advance_install)
        await self._on(events.InstallFilesWritten, self._advance_install)
        await consume(self._bus, events.ErrandDismissed, self._dismissed, sender=self._bus.name)

    async def _on(
        self, event_type: type[EventT], step: Callable[[EventT, Project, ProjectSandbox], Awaitable[None]]
    ) -> None:
        async def handle(event: EventT, record: Record) -> None:
            if project := await self._projects.find(record.subject.removeprefix(events.SANDBOX_LOG_PREFIX)):
                await step(event, project, await self._sandboxes.read(project.id))

        await consume(self._bus, event_type, handle, sender=self._bus.name)

    async def _dismissed(self, event: events.ErrandDismissed, record: Record) -> None:
        await release(self._bus, event.person, event.session)

    async def _start_boot(self, started: events.ProjectBootStarted, project: Project, state: ProjectSandbox) -> None:
        async def request() -> StartSession:
            for session in started.replaces:
                await release(self._bus, started.person, session)
            accepted = started.accepted
            if accepted and started.seed:
                # A follow-up may have changed the work since it was read.
                accepted = len((await self._bus.ask(GetSession(person=ADMIN, session=started.seed))).prompts) == 1
            return boot_session(project.id, project.name, started.but(accepted=accepted))

        def refused(decision: Decision, failure: Failure) -> None:
            failed = events.ProjectBootFailed(
                session=started.session, person=started.person, base=None, failure=failure
            )
            decision.boot_failed(failed, "the boot could not start")

        if state.is_booting(started.session):
            await self._send(project, request, refused)
        await self._release_unless_wanted(project, started.person, started.session)

    async def _start_help(self, started: events.HelpStarted, project: Project, state: ProjectSandbox) -> None:
        async def request() -> StartSession:
            assert state.boot
            history = await read_history(self._bus, state.boot.session)
            fix = state.fix.session if state.fix else None
            return help_session(project.id, project.name, started, state.boot, history, fix)

        def refused(decision: Decision, failure: Failure) -> None:
            decision.help_ended(started.session, failure.message, changed_files=False)

        if state.help_in(started.session):
            await self._send(project, request, refused)
        await self._release_unless_wanted(project, started.person, started.session)

    async def _advance_install(
        self, event: events.ProjectSandboxEvent, project: Project, state: ProjectSandbox
    ) -> None:
        install = state.install
        if not install or install.outcome:
            return

        async def request() -> Enqueue:
            asked = {"person": install.person, "session": install.session, "prompt": install.prompt}
            if install.is_written:
                return PublishAgain.model_validate({**asked, "reply_to": project.id})
            try:
                files = install_files(project, await read_history(self._bus, install.session))
            except ValueError as error:
                raise Refusal("invalid_settings", f"offshift.toml cannot be read: {error}") from None
            scenarios = await self._bus.ask(ExportScenarios(person=install.person, project=project.name))
            if scenarios.count:
                files |= {SCENARIOS_FILE: scenarios.yaml}
            return SendPrompt.model_validate({**asked, "reply_to": project.id, "text": install_script(files)})

        def refused(decision: Decision, failure: Failure) -> None:
            decision.install_step_ended(install.session, install.prompt, "failed", None, failure.message)

        await self._send(project, request, refused)

    async def _send(
        self,
        project: Project,
        request: Callable[[], Awaitable[Enqueue]],
        refused: Callable[[Decision, Failure], None],
    ) -> None:
        try:
            await self._bus.ask(await request())
            return
        except ValidationError as error:
            failure = Failure(code="invalid_request", message=describe(error))
        except Refusal as refusal:
            if refusal.is_passing:
                raise
            failure = refusal.failure
        await self._sandboxes.decide(
            project.id, lambda decision: refused(decision, failure), actor=self._bus.name, cause="refused"
        )

    async def _release_unless_wanted(self, project: Project, person: str, session: str) -> None:
        """Its dismissal may have come before it had started, and found nothing to release."""
        if session not in (await self._sandboxes.read(project.id)).wanted_sessions:
            await release(self._bus, person, session)
