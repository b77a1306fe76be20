"""A session as its callers and its host see it."""

from offshift_contracts import hosting
from offshift_contracts.events import PromptSettled
from offshift_contracts.places import NOT_READY, Place
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Changes
from offshift_contracts.views import PromptView, SandboxState, SessionView, Status
from offshift_sessions.core.state import Prompt, Session, title_of


def session_view(state: Session, position: int) -> SessionView:
    started = state.started
    assert state.started_at
    entries = {prompt: (settled.kind, settled.view) for prompt, settled in state.settled.items()}
    entries |= {prompt.id: (prompt.asked.kind, prompt_view(prompt)) for prompt in state.queue}
    ordered = [entries[prompt] for prompt in state.order]
    last, current = ordered[-1][1] if ordered else None, state.current
    status, reason = _status(state)
    return SessionView(
        session=started.session,
        status=status,
        reason=reason,
        outcome=last.outcome if last else None,
        title=started.title,
        project=started.spec.project,
        errand=started.spec.errand.name if started.spec.errand else None,
        repository=started.spec.repository,
        agent=started.spec.agent,
        owner=started.owner,
        branch=state.branch,
        started_at=state.started_at,
        error=last.error if last else None,
        error_code=last.error_code if last else None,
        pull_request=state.pull_request,
        sandbox=_sandbox_state(state),
        notice=started.spec.notice,
        ref=state.ref,
        base=state.base,
        changes=changes(state),
        usage=state.usage,
        pause=current.pause if current and current.stage == "waiting" else None,
        prompts=tuple(view for kind, view in ordered if kind == "prompt"),
        publishes=tuple(view for kind, view in ordered if kind == "publish"),
        position=position,
        notes=state.notes,
    )


def prompt_view(prompt: Prompt, settled: PromptSettled | None = None) -> PromptView:
    failure = settled.failure if settled else None
    return PromptView(
        prompt=prompt.id,
        title=title_of(prompt.asked.text),
        sender=prompt.asked.sender,
        stage="settled" if settled else prompt.stage,
        outcome=settled.outcome if settled else None,
        answer=prompt.answer,
        error=failure.message if failure else None,
        error_code=failure.code if failure else None,
    )


def changes(state: Session) -> Changes:
    return state.checkpoint.changes if state.checkpoint else Changes()


def _sandbox_state(state: Session) -> SandboxState:
    if state.sandbox:
        return "ready" if state.sandbox.ready else "booting"
    return "failed" if state.failure else "stopped"


def _status(state: Session) -> tuple[Status, str]:
    prompt = state.current
    if prompt is None:
        return ("failed", state.failure.message) if state.failure else ("idle", "every prompt has its answer")
    if prompt.publishing:
        return "publishing", f"pushing {prompt.publishing.branch}"
    if prompt.stage == "waiting":
        answered = {answer.name for answer in prompt.answers}
        names = ", ".join(question.name for question in prompt.questions if question.name not in answered)
        return "waiting", f"waiting for a person to answer: {names}"
    if prompt.stopping:
        return "working", "stopping the agent and saving its work"
    if prompt.retrying:
        return "retrying", prompt.retrying
    if prompt.stage == "running":
        return "working", "the agent is working"
    if state.sandbox and state.lease:
        return "booting", f"boot step: {state.sandbox.step}"
    return "queued", "waiting for a sandbox host with free capacity"


def lease(state: Session, sandbox: str, seconds: float) -> hosting.Lease:
    held, started = state.leases[sandbox], state.started
    seed = started.spec.errand.seed if started.spec.errand and state.is_seeded else None
    return hosting.Lease(
        fence=held.fence,
        reported=held.reported,
        seconds=seconds,
        spec=state.started.spec.but(ref=state.ref) if state.checkpoint else state.started.spec,
        author=state.current.asked.author if state.current else None,
        base=state.base,
        checkpoint=state.checkpoint,
        checkpoint_session=seed or started.session,
        sender=state.current.asked.sender if state.current else started.owner,
        hosts=state.hosts if state.may_have_agents_steps else None,
    )


def place(state: Session) -> Place:
    started, sandbox = state.started, state.sandbox
    if not (sandbox and sandbox.ready and state.lease):
        raise Refusal(NOT_READY, f"the session's sandbox is not ready: its state is {_sandbox_state(state)}", 409)
    return Place(
        session=started.session,
        sandbox=sandbox.id,
        host=state.lease.host,
        port=sandbox.port,
        spec=started.spec,
        sender=state.sender,
    )


def assignment(state: Session, sandbox: str, known_turn: int) -> hosting.Assignment:
    reported, prompt = state.leases[sandbox].reported, state.running
    if not state.uses(sandbox) or prompt is None:
        return hosting.Assignment(reported=reported, released=not state.uses(sandbox), stop=state.stopped_turn)
    turn = None
    if known_turn < state.turn:
        turn = hosting.Turn(
            number=state.turn,
            prompt=prompt.id,
            text=prompt.asked.text,
            title=title_of(prompt.asked.text),
            sender=prompt.asked.sender,
            author=prompt.asked.author,
            branch=state.branch,
            questions=prompt.questions,
            answers=prompt.answers,
            secrets=prompt.secrets,
            requests=prompt.usage.requests,
            tokens=prompt.usage.input_tokens + prompt.usage.output_tokens,
        )
    return hosting.Assignment(reported=reported, turn=turn, stop=state.stopped_turn)


def host_must_hear(before: Session, after: Session) -> bool:
    """Whether the sandbox of `before` has a different assignment in `after`."""

    def orders(state: Session) -> object:
        return state.sandbox and state.sandbox.id, state.turn, state.stopped_turn

    return orders(before) != orders(after)
