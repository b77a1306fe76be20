"""Requests that the gateway or a bot makes for a person."""

from collections.abc import Callable

from offshift_chassis.bus import Bus
from offshift_contracts import commands, events
from offshift_contracts.access import Action, Admit, Authorize, Person
from offshift_contracts.message import Done
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Author
from offshift_contracts.views import ExecutionView, SessionList, SessionView
from offshift_sessions.core import callers
from offshift_sessions.core.decision import Decision
from offshift_sessions.core.describe import session_view
from offshift_sessions.core.state import title_of
from offshift_sessions.sessions import Sessions

BACKENDS = ("bubblewrap",)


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
        self._bus.on(commands.GetSession, self._get)
        self._bus.on(commands.ListSessions, self._list)
        self._bus.on(commands.ReadLog, self._read_log)
        self._bus.on(commands.SwitchExecution, self._switch_execution)
        self._bus.on(commands.GetExecution, self._get_execution)
        self._bus.on(commands.RebuildViews, self._rebuild_views)

    async def _start(self, request: commands.StartSession, caller: str) -> SessionView:
        if request.backend not in BACKENDS:
            raise Refusal("unknown_sandbox", f"the kinds of sandbox are: {', '.join(BACKENDS)}")
        if request.errand and caller != "projects":
            raise Refusal("forbidden", f"the {caller} service may not start an errand", 403)
        admit = Admit(person=request.person, target=request.target, agent=request.agent, model=request.model)
        admission = await self._bus.ask(admit)
        spec = events.SessionSpec(
            repository=admission.repository,
            ref=request.ref,
            agent=request.agent,
            provider=admission.provider,
            model=request.model,
            backend=request.backend,
            publish=request.publish,
            onto=request.onto,
            errand=request.errand,
        )
        seed = None
        if request.errand and request.errand.seed:
            seed = (await self._sessions.read(request.errand.seed)).state.as_seed()
        started = events.SessionStarted(
            session=request.session, spec=spec, owner=request.person, title=title_of(request.text), seed=seed
        )
        first = _queued(request, "prompt", request.text, admission.author, caller)
        return await self._decide(request, lambda decision: callers.start(decision, started, first))

    async def _send(self, request: commands.SendPrompt, caller: str) -> SessionView:
        spec = (await self._sessions.read(request.session)).state.started.spec
        admit = Admit(person=request.person, target=spec.repository, agent=spec.agent, model=spec.model)
        prompt = _queued(request, "prompt", request.text, (await self._bus.ask(admit)).author, caller)
        return await self._decide(request, lambda decision: callers.enqueue(decision, prompt))

    async def _publish_again(self, request: commands.PublishAgain, caller: str) -> SessionView:
        person = await self._authorize(request.person, "run_session")
        prompt = _queued(request, "publish", "Publish the saved work", person.author, caller)
        return await self._decide(request, lambda decision: callers.enqueue(decision, prompt))

    async def _stop(self, request: commands.StopPrompt, caller: str) -> SessionView:
        await self._authorize(request.person, "run_session")
        return await self._decide(request, lambda decision: callers.stop(decision, request.prompt))

    async def _release_sandbox(self, request: commands.ReleaseSandbox, caller: str) -> SessionView:
        await self._authorize(request.person, "run_session")
        return await self._decide(request, callers.release_sandbox)

    async def _answer(self, request: commands.AnswerQuestions, caller: str) -> SessionView:
        await self._authorize(request.person, "answer_input_request")
        return await self._decide(request, lambda decision: callers.answer(decision, request))

    async def _get(self, request: commands.GetSession, caller: str) -> SessionView:
        await self._authorize(request.person, "read_session")
        head = await self._sessions.read(request.session)
        return session_view(head.state, head.position)

    async def _list(self, request: commands.ListSessions, caller: str) -> SessionList:
        await self._authorize(request.person, "read_session")
        return SessionList(sessions=await self._sessions.views.newest(request.after, request.limit))

    async def _read_log(self, request: commands.ReadLog, caller: str) -> commands.LogPage:
        await self._authorize(request.person, "read_session")
        lines, end = await self._sessions.logs.page(request.session, request.after)
        if not end:
            await self._sessions.read(request.session)
        return commands.LogPage(lines=lines.decode(), end=end)

    async def _switch_execution(self, request: commands.SwitchExecution, caller: str) -> ExecutionView:
        await self._authorize(request.person, "operate")
        wanted = ExecutionView(disabled=request.disabled, reason=request.reason)
        return await self._sessions.switch.flip(request.person, wanted)

    async def _get_execution(self, request: commands.GetExecution, caller: str) -> ExecutionView:
        await self._authorize(request.person, "read_session")
        return await self._sessions.switch.refresh()

    async def _rebuild_views(self, request: commands.RebuildViews, caller: str) -> Done:
        await self._authorize(request.person, "operate")
        await self._sessions.rebuild_views()
        return Done()

    async def _authorize(self, person: str, action: Action) -> Person:
        return await self._bus.ask(Authorize(person=person, action=action))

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
