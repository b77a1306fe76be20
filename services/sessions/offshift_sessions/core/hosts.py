"""What follows from a sandbox host's word, or from its silence."""

from collections.abc import Sequence

from offshift_contracts import events, reports
from offshift_contracts.hosting import FENCED
from offshift_contracts.message import Event
from offshift_contracts.problems import Refusal
from offshift_contracts.transcript import TranscriptEvent
from offshift_contracts.values import Cause, Failure
from offshift_sessions.core.decision import Decision
from offshift_sessions.core.state import Session

ENDED_STATUSES = frozenset({"completed", "failed", "cancelled", "canceled"})


def claim(decision: Decision, sandbox: str, host: str, owner: str) -> None:
    lease = decision.state.lease
    if not decision.state.uses(sandbox) or (lease and lease.host != host):
        raise Refusal(FENCED, "the sandbox was released, or another host has it", 409)
    if not lease or lease.owner != owner:
        fence = lease.fence + 1 if lease else 1
        decision.record(events.SandboxLeased(sandbox=sandbox, host=host, owner=owner, fence=fence))


def take_reports(decision: Decision, sandbox: str, fence: int, after: int, batch: Sequence[Event]) -> None:
    """Record those of the reports that come next. After a gap none does, and the reply says where to start."""
    lease = decision.state.leases.get(sandbox)
    if lease is None or lease.fence != fence:
        raise Refusal(FENCED, "another owner holds this sandbox's lease", 409)
    if after > lease.reported:
        return
    for report in batch[lease.reported - after :]:
        if decision.state.uses(sandbox):
            decision.record(_charged(decision.state, report) if isinstance(report, reports.ModelUsed) else report)
            if not isinstance(report, TranscriptEvent):
                _react(decision, report)
        elif isinstance(report, reports.ErrorReported):
            decision.record(report)


def _charged(state: Session, used: reports.ModelUsed) -> reports.ModelUsed:
    return used.but(sender=state.sender, project_id=state.started.spec.project_id)


def probed(decision: Decision, sandbox: str, status: str) -> None:
    """A host answers with an ended status only when it has nothing more to report."""
    if decision.state.uses(sandbox) and status.lower() in ENDED_STATUSES:
        failure = Failure(code=Cause.SANDBOX_LOST, message="the sandbox is gone from its host")
        decision.record(reports.ErrorReported(sandbox=sandbox, failure=failure, fatal=True))
        _fail(decision, failure)


def host_lost(decision: Decision, sandbox: str, seconds: float) -> None:
    if lease := decision.state.lease:
        message = f"the sandbox host {lease.host} was silent for {seconds:g} seconds, and was fenced off"
        give_up(decision, sandbox, Failure(code=Cause.HOST_LOST, message=message))


def give_up(decision: Decision, sandbox: str, failure: Failure) -> None:
    """Only a running prompt fails, as nobody knows how far it got. The others go on from the checkpoint."""
    if not decision.state.uses(sandbox):
        return
    if running := decision.state.running:
        decision.settle(running, "failed", failure)
        decision.record(events.SessionFailed(failure=failure))
    decision.release(failure.message)


def _react(decision: Decision, report: Event) -> None:
    state = decision.state
    match report:
        case reports.ErrorReported(fatal=True):
            _fail(decision, report.failure)
        case reports.TurnEnded() if state.running and report.turn == state.turn:
            _end_turn(decision, report)
        case reports.SandboxClosed():
            if state.running and (state.running.stopping or report.turn is None or report.turn >= state.turn):
                decision.settle(state.running, "failed", Failure(code=Cause.SANDBOX_LOST, message=report.reason))
            decision.release(report.reason)


def _fail(decision: Decision, failure: Failure) -> None:
    for prompt in decision.state.queue:
        if prompt.needs_sandbox:
            decision.settle(prompt, "failed", failure)
    decision.record(events.SessionFailed(failure=failure))
    decision.release("it failed")


def _end_turn(decision: Decision, ended: reports.TurnEnded) -> None:
    state = decision.state
    prompt = state.queue[0]
    if ended.failure or prompt.stopping:
        decision.settle(prompt, "failed", ended.failure)
    elif ended.questions:
        expires_at = decision.now + decision.policy.input_expiry
        decision.record(
            events.InputRequested(
                prompt=prompt.id, pause=state.pauses + 1, questions=ended.questions, expires_at=expires_at
            )
        )
    elif state.started.spec.publish:
        decision.publish_or_complete(prompt)
    else:
        decision.settle(prompt, "completed")
