"""Requests that the gateway or a bot makes for a person."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import get_args

from offshift_chassis.bus import Bus
from offshift_chassis.disk import require_room
from offshift_chassis.listing import PUBLISHED
from offshift_contracts import commands, events
from offshift_contracts.access import Admission, Admit, AdmitFollowUp
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.projects import ScrubTexts
from offshift_contracts.values import Author, Backend
from offshift_contracts.views import SessionView
from offshift_sessions.core import callers
from offshift_sessions.core.decision import Decision
from offshift_sessions.core.describe import session_view
from offshift_sessions.core.state import Session, title_of
from offshift_sessions.handlers.access import authorized, hidden_from_strangers
from offshift_sessions.sessions import Sessions
from offshift_sessions.slots import slot_for

BACKENDS = get_args(Backend)
# An admission may ask the repository for its refs.
ADMISSION_SECONDS = 8


class CallerHandlers:
    def __init__(self, sessions: Sessions, bus: Bus) -> None:
        self._sessions, self._bus = sessions, bus

    def register(self) -> None:
        self._bus.on(commands.StartSession, self._start)
        self._bus.on(commands.SendPrompt, self._send)
        self._bus.on(commands.PublishAgain, self._publish_again)
        self._bus.on(commands.StopPrompt, self._stop)
        self._bus.on(commands.ReleaseSandbox, self._release_sandbox)
        self._bus.on(commands.AnswerQuestions, self._answer)

    async def _start(self, request: commands.StartSession, caller: str) -> SessionView:
        if request.backend not in (None, *BACKENDS):
            raise Refusal("unknown_sandbox", f"the kinds of sandbox are: {', '.join(BACKENDS)}")
        if request.errand and caller not in ("projects", "evaluations"):
            raise Refusal("forbidden", f"the {caller} service may not start an errand", 403)
        return await self._unless_repeated(request, caller, self._admit_and_start(request, caller))

    async def _admit_and_start(self, request: commands.StartSession, caller: str) -> SessionView:
        require_room()
        wanted = request.model_dump(include={"person", "target", "ref", "agent", "model", "backend", "secrets"})
        admit = Admit(**wanted, via=caller)
        if origin := await self._publisher_of(request.ref):
            admit = admit.but(ref_published_by=origin.started.spec, ref_published_at=origin.published_head)
        admission = await self._bus.ask(admit, timeout=ADMISSION_SECONDS if request.ref else 2)
        spec = admission.spec.but(publish=request.publish, onto=request.onto, errand=request.errand)
        seed = None
        if request.errand and request.errand.seed:
            seed = (await self._sessions.read(request.errand.seed)).state.as_seed()
        first = await self._admitted_prompt(request, admission, caller)
        started = events.SessionStarted(
            session=request.session, spec=spec, owner=request.person, title=title_of(first.text), seed=seed
        )
        async with slot_for(self._sessions, request.session, admission.sandbox_quotas):
            return await self._decide(request, lambda decision: callers.start(decision, started, first))

    async def _send(self, request: commands.SendPrompt, caller: str) -> SessionView:
        return await self._unless_repeated(request, caller, self._admit_and_send(request, caller))

    async def _admit_and_send(self, request: commands.SendPrompt, caller: str) -> SessionView:
        require_room()
        spec = (await self._sessions.read(request.session)).state.started.spec
        with hidden_from_strangers(spec):
            admission = await self._bus.ask(AdmitFollowUp(person=request.person, via=caller, spec=spec))
        prompt = await self._admitted_prompt(request, admission, caller)
        async with slot_for(self._sessions, request.session, admission.sandbox_quotas):
            return await self._decide(request, lambda decision: callers.enqueue(decision, prompt, request.key))

    async def _unless_repeated(
        self, request: commands.Enqueue, caller: str, enqueue: Awaitable[SessionView]
    ) -> SessionView:
        """A prompt that was accepted is not refused when its request comes again, though a quota or a key is gone."""
        try:
            return await enqueue
        except Unavailable:
            raise
        except Refusal:
            with suppress(Refusal):
                head, _ = await authorized(self._sessions, self._bus, request, caller, "read_project")
                if request.prompt in head.state.order:
                    return session_view(head.state, head.position)
            raise

    async def _admitted_prompt(
        self, request: commands.StartSession | commands.SendPrompt, admission: Admission, caller: str
    ) -> events.PromptQueued:
        [text] = await self._scrubbed(admission.spec, [request.text]) if admission.must_scrub else [request.text]
        return _queued(request, "prompt", text, admission.author, caller)

    async def _publisher_of(self, ref: str | None) -> Session | None:
        session = await self._sessions.views.publisher_of(ref) if ref and ref.startswith(PUBLISHED) else None
        return (await self._sessions.read(session)).state if session else None

    async def _scrubbed(self, spec: events.SessionSpec, texts: Sequence[str]) -> Sequence[str]:
        if not (spec.project_id and texts):
            return texts
        return (await self._bus.ask(ScrubTexts(project_id=spec.project_id, texts=tuple(texts)))).texts

    async def _publish_again(self, request: commands.PublishAgain, caller: str) -> SessionView:
        _, person = await authorized(self._sessions, self._bus, request, caller, "run_session")
        prompt = _queued(request, "publish", "Publish the saved work", person.author, caller).but(review=request.review)
        return await self._decide(request, lambda decision: callers.enqueue(decision, prompt, request.key))

    async def _stop(self, request: commands.StopPrompt, caller: str) -> SessionView:
        await authorized(self._sessions, self._bus, request, caller, "run_session")
        return await self._decide(request, lambda decision: callers.stop(decision, request.prompt))

    async def _release_sandbox(self, request: commands.ReleaseSandbox, caller: str) -> SessionView:
        await authorized(self._sessions, self._bus, request, caller, "run_session")
        return await self._decide(request, callers.release_sandbox)

    async def _answer(self, request: commands.AnswerQuestions, caller: str) -> SessionView:
        head, _ = await authorized(self._sessions, self._bus, request, caller, "answer_input_request")
        # Any other kind of answer is one of the question's own words, or is refused.
        asked = head.state.current.questions if head.state.current else ()
        fixed = {question.name for question in asked if question.kind != "text"}
        texts = [answer.value for answer in request.answers if answer.value and answer.name not in fixed]
        clean = dict(zip(texts, await self._scrubbed(head.state.started.spec, texts), strict=True))
        answers = tuple(answer.but(value=clean.get(answer.value or "", answer.value)) for answer in request.answers)
        return await self._decide(request, lambda decision: callers.answer(decision, request.but(answers=answers)))

    async def _decide(
        self, request: commands.SessionRequest[SessionView], command: Callable[[Decision], None]
    ) -> SessionView:
        head = await self._sessions.decide(request.session, command, actor=request.person, cause=request.message_name)
        return session_view(head.state, head.position)


def _queued(
    request: commands.Enqueue, kind: events.PromptKind, text: str, author: Author, caller: str
) -> events.PromptQueued:
    return events.PromptQueued(
        prompt=request.prompt,
        kind=kind,
        text=text,
        sender=request.person,
        author=request.author or author,
        caller=caller,
        reply_to=request.reply_to,
    )
