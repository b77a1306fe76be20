"""What the publisher is told, and what follows from its result."""

from offshift_contracts import events, limits
from offshift_contracts.values import Failure
from offshift_contracts.work import SavedWork, Step
from offshift_sessions.core.decision import Decision
from offshift_sessions.core.describe import prompt_view
from offshift_sessions.core.state import Session

STEPS = 10
STEP_CHARACTERS = 5000


def saved_work(state: Session) -> SavedWork:
    current = state.current
    views = [settled.view for settled in state.settled.values() if settled.kind == "prompt"]
    if current and current.asked.kind == "prompt":
        views.append(prompt_view(current))
    done = [view for view in views if view.outcome in (None, "completed")][-STEPS:]
    return SavedWork(
        spec=state.started.spec,
        title=state.started.title,
        ref=state.ref,
        base=state.base,
        checkpoint=state.checkpoint,
        publishing=current.publishing if current else None,
        requester=current.asked.sender if current else None,
        steps=tuple(Step(title=v.title, answer=limits.keep_start(v.answer, STEP_CHARACTERS)) for v in done),
        pull_request=state.pull_request,
        branch=state.branch,
        files_chosen=state.files_chosen,
        note=state.notes[-1] if state.notes else None,
        is_note_current=state.noted_snapshot == state.snapshot,
    )


def finish(
    decision: Decision,
    prompt_id: str,
    result: str | Failure,
    branch: str | None = None,
    pull_request: str | Failure | None = None,
    head: str | None = None,
) -> None:
    """A branch whose pull request was refused is recorded, and its prompt fails."""
    prompt = decision.state.current
    if not (prompt and prompt.id == prompt_id and (asked := prompt.publishing)):
        return
    if isinstance(result, str):
        address = pull_request if isinstance(pull_request, str) else None
        decision.record(
            events.Published(
                prompt=prompt.id,
                branch=branch or asked.branch,
                head=head or asked.head,
                commit=result,
                pull_request=address,
            )
        )
    if failure := next((part for part in (result, pull_request) if isinstance(part, Failure)), None):
        decision.record(events.PublishRefused(prompt=prompt.id, failure=failure))
    decision.settle(prompt, "failed" if failure else "completed", failure)
