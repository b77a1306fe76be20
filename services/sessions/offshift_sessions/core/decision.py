"""A decision about a session, and the steps that its commands share."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from offshift_contracts import events
from offshift_contracts.deciding import Deciding
from offshift_contracts.ids import derived_id
from offshift_contracts.values import Cause, Failure, Outcome
from offshift_sessions.core.describe import changes
from offshift_sessions.core.evolve import evolve
from offshift_sessions.core.state import Prompt, Session


@dataclass(frozen=True)
class Policy:
    """What the operator has set."""

    idle: timedelta
    input_expiry: timedelta
    disabled: str | None = None
    """Why execution is disabled, if it is."""


class Decision(Deciding[Session]):
    def __init__(self, state: Session, policy: Policy, now: datetime) -> None:
        super().__init__(state, evolve, now)
        self.policy = policy

    def settle(self, prompt: Prompt, outcome: Outcome, failure: Failure | None = None) -> None:
        """The one place where a prompt gets its answer. Once someone has asked to stop it, that is `cancelled`."""
        if prompt.stopping:
            outcome, failure = "cancelled", None
        self.record(
            events.PromptSettled(
                prompt=prompt.id,
                outcome=outcome,
                answer=prompt.answer,
                failure=failure,
                branch=self.state.branch,
                pull_request=self.state.pull_request,
                changes=changes(self.state),
                caller=prompt.asked.caller,
                reply_to=prompt.asked.reply_to,
            )
        )

    def release(self, reason: str) -> None:
        if self.state.sandbox:
            self.record(events.SandboxReleased(sandbox=self.state.sandbox.id, reason=reason))

    def publish_or_complete(self, prompt: Prompt) -> None:
        state, saved, review = self.state, self.state.checkpoint, prompt.asked.review
        if review and review.snapshot != state.snapshot:
            message = "the work has changed since it was reviewed, so nothing was pushed; review it again"
            return self.settle(prompt, "failed", Failure(code=Cause.WORK_CHANGED, message=message))
        files = review.files if review else None
        if state.is_seeded or not (saved and saved.work and saved.snapshot):
            return self.settle(prompt, "completed")
        if saved.snapshot == state.published_head and not (state.is_publish_owed or files):
            return self.settle(prompt, "completed")
        return self.record(
            events.PublishRequested(
                prompt=prompt.id,
                repository=state.started.spec.repository,
                branch=_branch_name(state.started),
                base=state.base,
                head=saved.snapshot,
                previous=state.published_head,
                work=saved.work,
                masks=saved.masks,
                author=prompt.asked.author,
                files=files,
            )
        )

    def advance(self) -> None:
        """Start whatever can start. Every decision ends here."""
        while (prompt := self.state.current) and prompt.stage == "queued":
            state = self.state
            if prompt.asked.kind == "publish":
                self.publish_or_complete(prompt)
            elif self.policy.disabled:
                self.settle(prompt, "failed", Failure(code=Cause.EXECUTION_DISABLED, message=self.policy.disabled))
            elif state.sandbox is None:
                sandbox = derived_id(state.started.session, str(state.sandboxes_requested))
                self.record(events.SandboxRequested(sandbox=sandbox, backend=state.started.spec.backend))
            elif state.sandbox.ready:
                self.record(events.TurnStarted(prompt=prompt.id, turn=state.turn + 1))
            else:
                return
        if not self.state.queue and self.state.sandbox and not self.state.sandbox.ready:
            self.release("no prompt is left to boot for")


def _branch_name(started: events.SessionStarted) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", started.title.lower())[:6])[:40].strip("-")
    return f"offshift/{words or 'change'}-{started.session[:8]}"
