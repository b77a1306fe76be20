"""What a session waits for, or why it failed, in words. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from offshift_contracts.hosts import HostView
from offshift_contracts.operating import Finding
from offshift_contracts.values import Cause
from offshift_contracts.views import SessionView

_AGAIN = "`offshift send {session} PROMPT` goes on from the last saved work."
_REPUBLISH = "The work is kept. Once that is mended: `offshift publish {session}`."
_ADVICE: dict[str, str] = {
    **dict.fromkeys(
        (Cause.CLONE_FAILED, Cause.REF_NOT_FOUND), "Check the repository's address, the ref, and `offshift key list`."
    ),
    **dict.fromkeys(
        (Cause.SETUP_FAILED, Cause.START_FAILED, Cause.BOOT_TIMEOUT),
        "`offshift watch {session}` shows the step's output. Mend the step, and run the prompt again.",
    ),
    **dict.fromkeys(
        (Cause.SANDBOX_START_FAILED, Cause.AGENT_START_FAILED),
        "An admin can run `offshift doctor` on the sandbox host. Then send the prompt again.",
    ),
    **dict.fromkeys((Cause.PUSH_REFUSED, Cause.PULL_REQUEST_REFUSED, Cause.WORKFLOW_CHANGE), _REPUBLISH),
    Cause.SECRET_MISSING: "Set it with `offshift secret set`, and send the prompt again.",
    Cause.QUOTA_EXCEEDED: "`offshift usage` shows the quotas. Send the prompt again when there is room.",
    Cause.EXECUTION_DISABLED: "Send the prompt again once execution is enabled.",
    Cause.SECRET_IN_CHANGE: "Have the agent take the secret out: `offshift send {session} PROMPT`.",
}
_WORK = {
    **dict.fromkeys(("publishes", "publish_requested"), ("publish_delayed", "publish the work")),
    "callbacks": ("answer_undelivered", "deliver a callback"),
    "replies": ("answer_undelivered", "deliver a reply"),
}


class Delay(NamedTuple):
    """`state` is that of `ReportDelay`, or `unfetched` for an event that the service has not taken."""

    service: str
    work: str
    state: str
    reason: str
    since: datetime
    next_attempt: datetime | None = None


@dataclass(frozen=True)
class Facts:
    view: SessionView
    since: datetime | None = None
    """When the status, or the boot step, began."""
    hosts: Sequence[HostView] = ()
    silent_host: str | None = None
    disabled: str | None = None
    delays: Sequence[Delay] = ()


def findings(facts: Facts) -> Iterator[Finding]:
    view = facts.view
    code, text, advice = _main_finding(facts)
    yield Finding(code=code, text=text, since=facts.since, advice=advice.format(session=view.session))
    if (behind := sum(prompt.outcome is None for prompt in view.prompts + view.publishes) - 1) > 0:
        yield Finding(code="prompts_behind", text=f"Prompts queued behind this one: {behind}")
    if facts.silent_host:
        advice = "If it stays silent it is fenced off, and a running prompt fails. An admin can check that machine."
        yield Finding(code="host_silent", text=f"Its sandbox host {facts.silent_host} is not answering", advice=advice)
    yield from map(_delayed, facts.delays)
    if facts.disabled:
        advice = "No prompt starts or resumes until an admin runs `offshift execution enable`."
        yield Finding(code="execution_is_disabled", text=_sentence(facts.disabled), advice=advice)


def _main_finding(facts: Facts) -> tuple[str, str, str]:
    view, reason = facts.view, _sentence(facts.view.reason)
    watch = "`offshift watch {session}` shows its output, and `offshift stop {session}` ends it."
    match view.status:
        case "queued":
            return _no_sandbox(facts.hosts)
        case "booting" | "working":
            return view.status, reason, watch
        case "retrying":
            advice = "The agent tries again by itself. If this lasts, check the model's key and its provider's status."
            return "model_retrying", f"A model request failed: {view.reason}", advice
        case "waiting" if view.pause:
            answered = {answer.name for answer in view.pause.answers}
            asked = [question.text for question in view.pause.questions if question.name not in answered]
            advice = f"Run `offshift answer {{session}}` before {view.pause.expires_at:%Y-%m-%d %H:%M} UTC."
            return "question", f"The agent asks: {' '.join(asked)}", advice
        case "publishing":
            return "publishing", reason, ""
    if view.error_code:
        return view.error_code, f"Failed ({view.error_code}): {view.error}", _ADVICE.get(view.error_code, _AGAIN)
    if view.status == "failed":
        return "sandbox_failed", f"Its sandbox failed after the last prompt had its answer: {view.reason}", _AGAIN
    return "nothing_pending", f"Nothing is pending: the last prompt was {view.outcome}", ""


def _no_sandbox(hosts: Sequence[HostView]) -> tuple[str, str, str]:
    statuses, waiting = {host.status for host in hosts}, "Waiting for a sandbox"
    if "ready" in statuses:
        return "unclaimed", f"{waiting}: a host has room", "If this lasts, an admin can read that host's log."
    if "full" in statuses:
        places = sum(host.capacity for host in hosts if host.status == "full")
        advice = "It starts when a place comes free. An admin can add a host, or raise OFFSHIFT_MAX_SANDBOXES."
        return "hosts_full", f"{waiting}: every host is full (places in all: {places})", advice
    if statuses & {"draining", "drained"}:
        advice = "An admin can find one with `offshift host list`, and run `offshift host resume NAME`."
        return "hosts_drained", f"{waiting}: every host that answers is drained", advice
    return "no_host", f"{waiting}: no sandbox host is running", "An admin can start one: `offshift serve sandboxes`."


def _delayed(delay: Delay) -> Finding:
    code, work = _WORK.get(delay.work, ("event_delayed", f"handle the event {delay.work}"))
    service = f"The {delay.service} service"
    if delay.state == "parked":
        code, text = "event_parked", f"{service} could not read the event {delay.work}: {delay.reason}"
        advice = "An admin can upgrade that service, and then send the event again: `offshift parked`."
    elif delay.state == "unfetched":
        text, advice = f"{service} has not begun to {work}", "It will once it runs. An admin can check that it does."
    elif delay.state == "given_up":
        text, advice = f"{service} could not {work}: {delay.reason}", "It has given up. `offshift show` has the answer."
    else:
        text = f"{service} cannot yet {work}: {delay.reason}"
        advice = f"It tries again at {delay.next_attempt:%Y-%m-%d %H:%M:%S} UTC." if delay.next_attempt else ""
    return Finding(code=code, text=text, since=delay.since, advice=advice)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
