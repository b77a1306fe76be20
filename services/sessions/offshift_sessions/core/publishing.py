"""What follows from the publisher's result."""

from offshift_contracts import events
from offshift_contracts.values import Failure
from offshift_sessions.core.decision import Decision


def finish(decision: Decision, prompt_id: str, result: str | Failure) -> None:
    prompt = decision.state.current
    if not (prompt and prompt.id == prompt_id and (asked := prompt.publishing)):
        return
    if isinstance(result, Failure):
        decision.record(events.PublishRefused(prompt=prompt.id, failure=result))
        decision.settle(prompt, "failed", result)
    else:
        decision.record(events.Published(prompt=prompt.id, branch=asked.branch, head=asked.head, commit=result))
        decision.settle(prompt, "completed")
