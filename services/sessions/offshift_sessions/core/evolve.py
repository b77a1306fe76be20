"""How each event changes a session."""

from datetime import datetime
from typing import Any

from offshift_contracts import events, reports
from offshift_contracts.audit import ContentErased
from offshift_contracts.message import Event, Stamp
from offshift_contracts.transcript import TranscriptEvent
from offshift_contracts.values import Note
from offshift_contracts.views import PauseView, Usage
from offshift_sessions.core.describe import prompt_view
from offshift_sessions.core.state import Lease, Prompt, Sandbox, Session, Settled

SANDBOX_ACTOR = "sandbox:"
REPORTS_CAUSE = "reports:"


def evolve(state: Session, event: Event, stamp: Stamp) -> Session:
    if stamp.actor.startswith(SANDBOX_ACTOR):
        state = _count_reports(state, stamp)
    if isinstance(event, TranscriptEvent):
        return state
    if isinstance(event, reports.SandboxEvent):
        return _after_report(state, event, stamp.time)
    return _after_decision(state, event, stamp.time)


def _count_reports(state: Session, stamp: Stamp) -> Session:
    """The events of one sync are committed together, and their cause names its last report."""
    sandbox, reported = stamp.actor.removeprefix(SANDBOX_ACTOR), int(stamp.cause.removeprefix(REPORTS_CAUSE))
    lease = state.leases[sandbox]
    if lease.reported == reported:
        return state
    return state.but(leases={**state.leases, sandbox: lease.but(reported=reported)})


def _after_report(state: Session, event: reports.SandboxEvent, time: datetime) -> Session:
    if not state.sandbox or not state.uses(event.sandbox):
        return state
    match event:
        case reports.BootStepStarted():
            return state.but(sandbox=state.sandbox.but(step=event.step))
        case reports.CheckedOut() if not state.checkpoint:
            return state.but(base=event.commit, ref=event.ref)
        case reports.SandboxReady():
            hosts = state.hosts if state.may_have_agents_steps else event.hosts
            return state.but(sandbox=state.sandbox.but(ready=True, port=event.port), hosts=hosts, active_at=time)
        case reports.ModelUsed():
            state = state.but(usage=_add(state.usage, event))
            running = state.running
            return _with_current(state, usage=_add(running.usage, event), retrying=None) if running else state
        case reports.ModelFailed() if state.running:
            return _with_current(state, retrying=event.message)
        case reports.TurnEnded() if state.running and event.turn == state.turn:
            if event.checkpoint:
                state = state.but(checkpoint=event.checkpoint, is_seeded=False)
            return _with_current(state.but(active_at=time), answer=event.answer, retrying=None)
        case reports.ErrorReported() if state.running and event.checkpoint:
            return state.but(checkpoint=event.checkpoint, is_seeded=False)
    return state


def _after_decision(state: Session, event: Event, time: datetime) -> Session:
    match event:
        case events.SessionStarted():
            state = state.but(start=event, started_at=time, ref=event.spec.ref)
            return state.but(**dict(event.seed), is_seeded=True) if event.seed else state
        case events.PromptQueued():
            return state.but(queue=(*state.queue, Prompt(asked=event)), order=(*state.order, event.prompt))
        case events.SandboxRequested():
            requested = state.sandboxes_requested + 1
            return state.but(sandbox=Sandbox(id=event.sandbox), sandboxes_requested=requested, failure=None)
        case events.SandboxLeased():
            reported = state.lease.reported if state.lease else 0
            lease = Lease(host=event.host, owner=event.owner, fence=event.fence, reported=reported)
            return state.but(leases={**state.leases, event.sandbox: lease})
        case events.SandboxReleased():
            state = state.but(sandbox=None)
            return _with_current(state, stage="queued") if state.running else state
        case events.SandboxKept():
            return state.but(active_at=time)
        case events.TurnStarted():
            return _with_current(state.but(turn=event.turn), stage="running")
        case events.StopRequested():
            return _stopped(state) if state.current and state.current.id == event.prompt else state
        case events.InputRequested():
            pause = PauseView(pause=event.pause, questions=event.questions, answers=(), expires_at=event.expires_at)
            return _with_current(state.but(pauses=event.pause), stage="waiting", pause=pause)
        case events.InputAnswered():
            return _answered(state.but(answer_requests=(*state.answer_requests, event.request)), event)
        case events.PublishRequested():
            return _with_current(state.but(files_chosen=bool(event.files)), stage="publishing", publishing=event)
        case events.Published():
            state = state.but(branch=event.branch, published_head=event.head)
            return state.but(pull_request=event.pull_request or state.pull_request, is_publish_owed=False)
        case events.PublishRefused():
            return state.but(is_publish_owed=True)
        case events.PromptSettled():
            return _settled(state, event)
        case events.NoteAttached():
            rows = tuple(row.but(before=None, after=None) for row in event.rows)
            return state.but(notes=(*state.notes, Note(**dict(event.but(rows=rows)))), noted_snapshot=state.snapshot)
        case ContentErased():
            return state.but(is_erased=True, checkpoint=None, is_seeded=False)
        case events.SessionFailed():
            return state.but(failure=event.failure)
    raise LookupError(f"a session's log cannot hold {event.message_type}")


def _stopped(state: Session) -> Session:
    if state.running:
        return _with_current(state.but(stopped_turn=state.turn), stopping=True)
    return state.but(stopped_turn=state.turn) if state.queue[0].pause else state


def _answered(state: Session, event: events.InputAnswered) -> Session:
    prompt = state.queue[0]
    assert prompt.pause
    pause = prompt.pause.but(answers=prompt.answers + event.answers)
    secret = {question.name for question in pause.questions if question.kind == "secret"}
    held = [(event.secrets, answer.name) for answer in event.answers if answer.name in secret and not answer.declined]
    stage = "queued" if len(pause.answers) == len(pause.questions) else "waiting"
    return _with_current(state, pause=pause, secrets=(*prompt.secrets, *held), stage=stage)


def _settled(state: Session, event: events.PromptSettled) -> Session:
    [prompt] = (prompt for prompt in state.queue if prompt.id == event.prompt)
    return state.but(
        queue=tuple(other for other in state.queue if other is not prompt),
        settled={**state.settled, prompt.id: Settled(kind=prompt.asked.kind, view=prompt_view(prompt, event))},
    )


def _with_current(state: Session, **changes: Any) -> Session:
    return state.but(queue=(state.queue[0].but(**changes), *state.queue[1:]))


def _add(usage: Usage, used: reports.ModelUsed) -> Usage:
    return Usage(
        requests=usage.requests + 1,
        input_tokens=usage.input_tokens + used.input_tokens,
        output_tokens=usage.output_tokens + used.output_tokens,
    )
