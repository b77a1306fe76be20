"""What follows from the time alone."""

from datetime import datetime

from offshift_contracts.events import SandboxKept
from offshift_contracts.values import Cause, Failure
from offshift_sessions.core.decision import Decision, Policy
from offshift_sessions.core.state import Session


def next_due(state: Session, policy: Policy) -> datetime | None:
    return min(filter(None, (_pause_expiry(state), _idle_expiry(state, policy))), default=None)


def tick(decision: Decision) -> None:
    if (expiry := _pause_expiry(decision.state)) and expiry <= decision.now:
        message = f"nobody answered the agent's questions by {expiry:%Y-%m-%d %H:%M} UTC"
        decision.settle(decision.state.queue[0], "failed", Failure(code=Cause.INPUT_EXPIRED, message=message))
    if (expiry := _idle_expiry(decision.state, decision.policy)) and expiry <= decision.now:
        decision.release("it was idle")


def keep(decision: Decision) -> None:
    """Its user may say so every second. A few events for each idle time are enough."""
    state, policy = decision.state, decision.policy
    if state.sandbox and (expiry := _idle_expiry(state, policy)) and expiry - decision.now < policy.idle * 0.75:
        decision.record(SandboxKept(sandbox=state.sandbox.id))


def _pause_expiry(state: Session) -> datetime | None:
    prompt = state.current
    return prompt.pause.expires_at if prompt and prompt.pause and prompt.stage == "waiting" else None


def _idle_expiry(state: Session, policy: Policy) -> datetime | None:
    in_use = state.current and state.current.needs_sandbox
    if in_use or not (state.sandbox and state.sandbox.ready and state.active_at):
        return None
    return state.active_at + policy.idle
