"""A project's sandbox as people see it."""

from offshift_contracts.project_sandbox import HelpView, InstallView, ProjectSandboxView
from offshift_contracts.values import Failure
from offshift_contracts.views import SessionView
from offshift_projects.boots.state import ProjectSandbox


def sandbox_view(state: ProjectSandbox, most_tries: int, live: SessionView | None) -> ProjectSandboxView:
    """`live` is the session that is booting, ready or helping, once it has started."""
    actual, reason = state.state, ""
    failure = state.boot.failure if state.boot and actual == "failed" else None
    help = state.help.started if state.help else None
    if help:
        reason = f"the {help.helper.kind.replace('_', ' ')} is helping" + (f": {live.reason}" if live else "")
    elif actual == "failed":
        reason = state.note or "the boot failed"
    elif actual == "booting":
        reason = live.reason if live and live.outcome is None else "booting"
    elif actual == "stopped":
        reason = "it was stopped" if state.boot else "it has not been booted"
    elif live and live.sandbox == "failed":
        actual, reason = "failed", "it failed after a good boot"
        failure = Failure(code=live.error_code or "sandbox_lost", message=live.reason)
    elif live and live.sandbox != "ready":
        actual, reason = live.sandbox, "its sandbox was released after a good boot"
    return ProjectSandboxView(
        state=actual,
        reason=reason or "the boot succeeded",
        session=state.boot.session if state.boot else None,
        error=failure.message if failure else None,
        error_code=failure.code if failure else None,
        help=HelpView(session=help.session, kind=help.helper.kind, automatic=help.automatic) if help else None,
        tries_left=max(most_tries - state.tries, 0),
        fix=state.fix,
        install=InstallView.model_validate(dict(state.install)) if state.install else None,
    )
