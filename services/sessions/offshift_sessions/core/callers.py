"""What people ask of a session. A repeat of a request that was granted decides nothing."""

from offshift_contracts import events, limits
from offshift_contracts.commands import AnswerQuestions
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Answer, Cause, Question
from offshift_sessions.core.decision import Decision

CONFIRMATIONS = {"yes": "yes", "y": "yes", "true": "yes", "no": "no", "n": "no", "false": "no"}


def start(decision: Decision, started: events.SessionStarted, first: events.PromptQueued) -> None:
    if decision.state.start is None:
        decision.record(started)
    elif first.prompt != decision.state.order[0]:
        raise Refusal("session_exists", "a session with this id was started with another request", 409)
    enqueue(decision, first)


def enqueue(decision: Decision, prompt: events.PromptQueued, key: str | None = None) -> None:
    if prompt.prompt in (order := decision.state.existing().order):
        return
    if key and (earlier := next((other for other in order if other.startswith(key)), None)):
        detail = f"this request's key already queued {earlier} with other content; use a new key"
        raise Refusal("idempotency_key_reused", detail, 409)
    if decision.state.is_erased:
        raise Refusal("session_erased", "this session's content was erased; start a new session", 409)
    if prompt.kind == "prompt":
        _require_execution(decision)
    if len(decision.state.queue) >= limits.UNFINISHED_PROMPTS:
        raise Refusal("queue_full", f"a session holds at most {limits.UNFINISHED_PROMPTS} unfinished prompts", 429)
    decision.record(prompt)


def stop(decision: Decision, prompt_id: str) -> None:
    if prompt_id not in decision.state.existing().order:
        raise Refusal("prompt_not_found", "the session has no such prompt", 404)
    prompt = next((prompt for prompt in decision.state.queue if prompt.id == prompt_id), None)
    if prompt is None or prompt.stopping or prompt.stage == "publishing":
        return
    decision.record(events.StopRequested(prompt=prompt.id))
    # A running prompt settles when its host has ended the agent and saved the work.
    if prompt.stage != "running":
        decision.settle(prompt, "cancelled")


def release_sandbox(decision: Decision) -> None:
    """A running prompt is stopped first, and its sandbox stays until its work is saved."""
    for prompt in reversed(decision.state.existing().queue):
        stop(decision, prompt.id)
    if not decision.state.running:
        decision.release("someone stopped it")


def attach(decision: Decision, note: events.NoteAttached) -> None:
    if all(known.note != note.note for known in decision.state.existing().notes):
        decision.record(note)


def answer(decision: Decision, request: AnswerQuestions) -> None:
    if request.request in decision.state.existing().answer_requests:
        return
    prompt = decision.state.current
    if not (prompt and prompt.stage == "waiting" and request.pause == decision.state.pauses):
        raise Refusal("pause_closed", f"pause {request.pause} is not waiting for answers", 409)
    _require_execution(decision)
    questions = {question.name: question for question in prompt.questions}
    answered = {given.name for given in prompt.answers}
    answers = []
    for given in request.answers:
        if given.name not in questions:
            raise Refusal("unknown_question", f"this pause asks for: {', '.join(questions)}")
        if given.name in answered:
            raise Refusal("already_answered", f"{given.name} has been answered already", 409)
        answered.add(given.name)
        answers.append(_checked(questions[given.name], given, has_secrets=request.secrets is not None))
    decision.record(
        events.InputAnswered(
            request=request.request, pause=request.pause, answers=tuple(answers), secrets=request.secrets
        )
    )


def _checked(question: Question, given: Answer, *, has_secrets: bool) -> Answer:
    def invalid(expected: str) -> Refusal:
        return Refusal("invalid_answer", f"{question.name} takes {expected}")

    if given.declined:
        return Answer(name=given.name, declined=True)
    if question.kind == "secret":
        if given.value is not None or not has_secrets:
            raise invalid("a secret, whose value goes to the projects service and not into the log")
        return given
    if given.value is None or len(given.value) > limits.ANSWER_CHARACTERS:
        raise invalid(f"a value of at most {limits.ANSWER_CHARACTERS:,} characters")
    if question.kind == "text" or given.value in question.choices:
        return given
    options = CONFIRMATIONS if question.kind == "confirm" else {text.casefold(): text for text in question.choices}
    if (value := options.get(given.value.strip().casefold())) is None:
        raise invalid(f"one of: {', '.join(dict.fromkeys(options.values()))}")
    return given.but(value=value)


def _require_execution(decision: Decision) -> None:
    if decision.policy.disabled:
        raise Refusal(Cause.EXECUTION_DISABLED, decision.policy.disabled, 409)
