"""What happens to a project's sandbox. Pure. News of a session that is not awaited decides nothing."""

from collections.abc import Callable
from datetime import datetime, timedelta
from http import HTTPStatus

from offshift_contracts import project_sandbox as events
from offshift_contracts.deciding import Deciding
from offshift_contracts.ids import derived_id
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import Helper, ProjectBootFailed, StopReason
from offshift_contracts.values import Cause, Outcome
from offshift_contracts.views import SandboxState
from offshift_projects.boots.state import Help, ProjectSandbox, evolve

# Other failures, such as a lost host or a refused clone, are in no file and no variable.
MENDABLE = (Cause.SETUP_FAILED, Cause.START_FAILED)
# For this long, a newer commit that fails does not displace a fix that is not yet published.
REVIEW_TIME = timedelta(days=1)

HelpOffer = Helper | str
"""Who would help, or why nobody can."""


class Decision(Deciding[ProjectSandbox]):
    def __init__(self, state: ProjectSandbox, most_tries: int, now: datetime) -> None:
        super().__init__(state, evolve, now)
        self._most_tries = most_tries

    def once(self, request: str, command: Callable[["Decision"], None]) -> None:
        """A person's request, which may come again."""
        if self.state.is_deleted:
            raise Refusal("project_not_found", "the project was deleted", HTTPStatus.NOT_FOUND)
        if request not in self.state.requests:
            command(self)
            self.record(events.SandboxRequestGranted(request=request))

    def boot(self, session: str, person: str, *, fresh: bool = False) -> None:
        fix = None if fresh or self.state.is_published else self.state.fix
        replaces = tuple(self.state.wanted_sessions)
        self._dismiss(person)
        seed, accepted = (fix.session, fix.accepted) if fix else (None, False)
        self.record(
            events.ProjectBootStarted(session=session, person=person, seed=seed, accepted=accepted, replaces=replaces)
        )

    def stop(self, person: str, why: StopReason = "asked") -> None:
        if not self.state.is_deleted and (why != "asked" or self.state.state != "stopped"):
            self._dismiss(person)
            self.record(events.ProjectSandboxStopped(why=why))

    def boot_succeeded(self, session: str) -> None:
        if self.state.is_booting(session):
            self.record(events.ProjectBootSucceeded(session=session))

    def boot_cancelled(self, session: str) -> None:
        if self.state.is_booting(session):
            self.record(events.ProjectSandboxStopped())

    def boot_failed(self, failed: ProjectBootFailed, offer: HelpOffer) -> None:
        if self.state.is_booting(failed.session):
            self._fail(failed, offer)

    def session_failed_to_boot(self, failed: ProjectBootFailed, started_at: datetime, offer: HelpOffer) -> None:
        """An ordinary session's boot, on the project's default ref."""
        state = self.state
        # The default ref goes on failing until the fix is merged.
        in_review = not state.is_published and state.changed_at and started_at < state.changed_at + REVIEW_TIME
        is_known = state.fix and (in_review or failed.base == state.broken_base)
        if failed.failure.code in MENDABLE and state.may_hear_from(started_at) and not is_known:
            self._dismiss(failed.person)
            self._fail(failed, offer)

    def session_booted(self, session: str, started_at: datetime) -> None:
        """Likewise. A team that mends the boot by hand may never boot the project's own sandbox again."""
        if self.state.tries and self.state.may_hear_from(started_at):
            self.record(events.HelpTriesRestored(session=session))

    def ask_for_help(self, session: str, person: str, offer: HelpOffer, hint: str | None) -> None:
        boot = self.state.boot
        if self.state.help:
            raise _conflict("help_at_work", f"help is at work already, in session {self.state.help.started.session}")
        if self.state.state != "failed" or not (boot and boot.failure and boot.failure.code in MENDABLE):
            raise _conflict("no_failed_step", "help needs a boot whose setup or start has failed")
        if isinstance(offer, str):
            raise _conflict("no_help", offer)
        self.record(events.HelpStarted(session=session, person=person, helper=offer, automatic=False, hint=hint))

    def request_secret(self, session: str, name: str) -> None:
        if name not in assistant_in(self.state, session).secrets:
            self.record(events.AssistantRequestedSecret(name=name))

    def ask_to_retry(self, session: str, call: str) -> None:
        asked = assistant_in(self.state, session).retry
        if asked is None:
            self.record(events.AssistantAskedToRetry(call=call))
        elif asked != call:
            raise _conflict("retry_asked", "a run may retry the boot once, and this one has asked; end your turn")

    def help_ended(self, session: str, error: str | None, *, changed_files: bool) -> None:
        if not (help := self.state.help_in(session)):
            return
        is_agent = help.started.helper.kind == "coding_agent"
        who = "the coding agent" if is_agent else "the setup assistant"
        reason = ""
        if error is not None:
            reason = f"{who} did not finish: {error}"
        elif is_agent and not changed_files:
            reason = f"{who} changed no files"
        elif not is_agent and not help.retry:
            reason = f"{who} found nothing to retry with"
        self.record(events.HelpEnded(session=session, mended=is_agent and not reason, reason=reason))
        if not reason:
            self.boot(derived_id(session, "boot"), help.started.person)

    def accept(self, fix: str, session: str, person: str) -> None:
        """A failed boot is tried again, as its steps may only have lacked a host."""
        if not self.state.fix or self.state.fix.session != fix:
            raise _conflict("not_the_fix", f"session {fix} does not hold this project's latest fix")
        if not self.state.fix.accepted:
            self.record(events.FixAccepted(fix=fix))
            if self.state.state in ("failed", "booting"):
                self.boot(session, person)

    def publish(self, prompt: str, person: str, seen: SandboxState) -> None:
        """`seen` allows for a sandbox that has ended since its boot."""
        state = self.state
        actual = seen if state.state == "ready" else state.state
        if actual != "ready" or not state.boot:
            detail = f"the project's sandbox is {actual}, and this needs it ready"
            raise Refusal("sandbox_not_ready", detail, HTTPStatus.CONFLICT, fields={"state": actual})
        if not state.install or state.install.outcome:
            self.record(events.InstallChangeRequested(session=state.boot.session, person=person, prompt=prompt))

    def install_step_ended(
        self,
        session: str,
        prompt: str,
        outcome: Outcome,
        branch: str | None,
        error: str | None,
        pull_request: str | None = None,
    ) -> None:
        if not (install := self.state.install_in(session, prompt)):
            return
        if outcome == "completed" and not install.is_written:
            self.record(events.InstallFilesWritten(prompt=derived_id(prompt, "publish")))
        else:
            self.record(
                events.InstallChangeEnded(outcome=outcome, branch=branch, pull_request=pull_request, error=error)
            )

    def _fail(self, failed: ProjectBootFailed, offer: HelpOffer) -> None:
        self.record(failed)
        if failed.failure.code not in MENDABLE:
            return
        if failed.base and failed.base == self.state.mended_base:
            self.record(events.HelpWithheld(reason="the fix for this commit is published, and waits to be merged"))
        elif self.state.tries >= self._most_tries:
            self.record(events.HelpWithheld(reason=f"all {self._most_tries} automatic tries are used"))
        elif isinstance(offer, str):
            self.record(events.HelpWithheld(reason=offer))
        else:
            session = derived_id(failed.session, "help")
            self.record(events.HelpStarted(session=session, person=failed.person, helper=offer, automatic=True))

    def _dismiss(self, person: str) -> None:
        for session in self.state.wanted_sessions:
            self.record(events.ErrandDismissed(session=session, person=person))


def assistant_in(state: ProjectSandbox, session: str) -> Help:
    help = state.help_in(session)
    if not help or help.started.helper.kind != "setup_assistant":
        raise _conflict("help_over", "this session is no longer the project's setup assistant")
    return help


def _conflict(code: str, detail: str) -> Refusal:
    return Refusal(code, detail, HTTPStatus.CONFLICT)
