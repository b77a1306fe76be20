"""What the log of a project's sandbox adds up to."""

from datetime import datetime

from offshift_contracts import project_sandbox as events
from offshift_contracts.message import Event, Model, Stamp
from offshift_contracts.project_sandbox import FixView, HelpStarted, InstallView
from offshift_contracts.values import Failure
from offshift_contracts.views import SandboxState

REMEMBERED_REQUESTS = 200


class Boot(Model):
    session: str
    person: str
    failure: Failure | None = None


class Help(Model):
    started: HelpStarted
    secrets: tuple[str, ...] = ()
    retry: str | None = None
    """The tool call that asked for it."""


class Install(InstallView):
    person: str
    prompt: str
    is_written: bool = False


class ProjectSandbox(Model):
    state: SandboxState = "stopped"
    is_deleted: bool = False
    boot: Boot | None = None
    help: Help | None = None
    note: str = ""
    """Why no help is at work on a failed boot."""
    tries: int = 0
    fix: FixView | None = None
    broken_base: str | None = None
    """The commit that last failed to boot."""
    mended_base: str | None = None
    """The last commit whose fix was published."""
    install: Install | None = None
    changed_at: datetime | None = None
    """When a boot or help last ended. A session that started before tells nothing new."""
    requests: tuple[str, ...] = ()

    def is_booting(self, session: str) -> bool:
        return self.state == "booting" and self.boot is not None and self.boot.session == session

    def help_in(self, session: str) -> Help | None:
        return self.help if self.help and self.help.started.session == session else None

    def install_in(self, session: str, prompt: str) -> Install | None:
        install = self.install
        awaits = install and not install.outcome and (install.session, install.prompt) == (session, prompt)
        return install if awaits else None

    def may_hear_from(self, started_at: datetime) -> bool:
        """Whether the boot of an ordinary session that started then counts."""
        is_busy = self.state == "booting" or self.help or (self.install and not self.install.outcome)
        is_old_news = self.changed_at and started_at <= self.changed_at
        return not (self.is_deleted or is_busy or is_old_news)

    def needs_boot(self, seen: events.ProjectSandboxView) -> bool:
        """`seen` allows for a sandbox that has ended since its boot."""
        has_ended = self.boot and self.boot.session == seen.session and seen.state in ("stopped", "failed")
        return not self.help and (self.state in ("stopped", "failed") or (self.state == "ready" and bool(has_ended)))

    @property
    def is_published(self) -> bool:
        return self.install is not None and self.install.outcome == "completed"

    @property
    def wanted_sessions(self) -> list[str]:
        boot = [self.boot.session] if self.boot and self.state in ("booting", "ready") else []
        return [*boot, self.help.started.session] if self.help else boot


def evolve(state: ProjectSandbox, event: Event, stamp: Stamp) -> ProjectSandbox:
    match event:
        case events.SandboxRequestGranted():
            return state.but(requests=(*state.requests[-REMEMBERED_REQUESTS:], event.request))
        case events.ProjectBootStarted():
            fix = FixView(session=event.seed, accepted=event.accepted) if event.seed else None
            boot = Boot(session=event.session, person=event.person)
            return state.but(state="booting", boot=boot, help=None, note="", fix=fix, install=None)
        case events.ProjectBootSucceeded():
            return state.but(state="ready", tries=0, changed_at=stamp.time)
        case events.HelpTriesRestored():
            return state.but(tries=0, note="its last boot failed, but a session has booted since")
        case events.ProjectBootFailed():
            if not state.is_booting(event.session):
                state = state.but(fix=None, install=None)
            boot = Boot(session=event.session, person=event.person, failure=event.failure)
            return state.but(state="failed", boot=boot, note="", broken_base=event.base, changed_at=stamp.time)
        case events.ProjectSandboxStopped():
            if event.why != "asked":
                state = ProjectSandbox(is_deleted=event.why == "project_deleted", requests=state.requests)
            return state.but(state="stopped", help=None, note="", changed_at=stamp.time)
        case events.ErrandDismissed():
            return state
        case events.HelpStarted():
            return state.but(help=Help(started=event), note="", tries=state.tries + event.automatic)
        case events.HelpWithheld():
            return state.but(note=event.reason)
        case events.AssistantRequestedSecret() if state.help:
            return state.but(help=state.help.but(secrets=(*state.help.secrets, event.name)))
        case events.AssistantAskedToRetry() if state.help:
            return state.but(help=state.help.but(retry=event.call))
        case events.HelpEnded():
            fix = FixView(session=event.session, accepted=False) if event.mended else state.fix
            return state.but(help=None, note=event.reason, fix=fix, changed_at=stamp.time)
        case events.FixAccepted():
            return state.but(fix=FixView(session=event.fix, accepted=True))
        case events.InstallChangeRequested():
            return state.but(install=Install(session=event.session, person=event.person, prompt=event.prompt))
        case events.InstallFilesWritten() if state.install:
            return state.but(install=state.install.but(prompt=event.prompt, is_written=True))
        case events.InstallChangeEnded() if state.install:
            state = state.but(install=state.install.but(**dict(event)))
            return state.but(mended_base=state.broken_base) if state.fix and state.is_published else state
    raise LookupError(f"the log of a project's sandbox cannot hold {event.message_type} here")
