"""The tools of the agent that tries a scenario: the browser's, and the app's own."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_contracts.browser import DriveBrowser, ListBrowserTools
from offshift_contracts.evaluations import TrialToolReplied
from offshift_contracts.limits import keep_start
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.tools import CallTool, Tool, ToolReply
from offshift_evaluations.access import scrubbed
from offshift_evaluations.runs.app_tools import CALL_SECONDS, AppTools
from offshift_evaluations.runs.rules import Decision, trial_over
from offshift_evaluations.runs.runs import Runs
from offshift_evaluations.runs.state import Run

ERROR_CHARACTERS = 500
REMEMBERED_APPS, REMEMBERED_CALLS = 64, 64


class AgentTools:
    def __init__(self, bus: Bus, runs: Runs) -> None:
        self._bus, self._runs = bus, runs
        self._browser_tools: tuple[Tool, ...] = ()
        self._apps: dict[str, AppTools] = {}
        self._app_calls: dict[str, asyncio.Task[ToolReply]] = {}

    async def list(self, session: str) -> Sequence[Tool]:
        return await self.offered(await self._runs.read(await self._run_of(session)))

    async def offered(self, state: Run) -> Sequence[Tool]:
        tools = {tool.name: tool for tool in (*await self._app_of(state).list(), *await self._of_browser())}
        return list(tools.values())

    async def call(self, request: CallTool) -> ToolReply:
        run, is_first = await self._run_of(request.session), False

        def begin(decision: Decision) -> None:
            nonlocal is_first
            decision.call_tool(request.session, request.call, request.tool[:200])
            is_first = bool(decision.events)

        state = await self._runs.decide(run, begin, cause="tool")
        replied = TrialToolReplied(call=request.call)
        try:
            if any(tool.name == request.tool for tool in await self._of_browser()):
                reply, replied = await self._drive(state, request)
            else:
                reply = await self._call_app(state, request, is_first=is_first)
        except Refusal as refusal:
            if refusal.is_passing:
                raise
            reply = ToolReply(text=refusal.detail, failed=True)
            replied = replied.but(is_fatal=refusal.status != HTTPStatus.UNPROCESSABLE_ENTITY)
        if reply.failed:
            replied = replied.but(error=keep_start(reply.text, ERROR_CHARACTERS) or "no reason was given")
        await self._runs.decide(run, lambda it: it.tool_replied(request.session, replied), cause="tool")
        return reply

    async def _drive(self, state: Run, request: CallTool) -> tuple[ToolReply, TrialToolReplied]:
        drive = DriveBrowser(
            person=state.asked.person,
            session=state.session,
            window=request.session,
            call=request.call,
            tool=request.tool,
            arguments=request.arguments,
        )
        driven = await self._bus.ask(drive, patience=CALL_SECONDS)
        screenshot = driven.steps[-1].screenshot if driven.steps else None
        return driven.reply, TrialToolReplied(call=request.call, recording=driven.recording, screenshot=screenshot)

    async def _call_app(self, state: Run, request: CallTool, *, is_first: bool) -> ToolReply:
        """A slow call's request is repeated, and the app must not see it twice."""

        async def call() -> ToolReply:
            reply = await self._app_of(state).call(request.tool, request.arguments)
            [text] = await scrubbed(self._bus, state.asked.project_id, [reply.text])
            return reply.but(text=text)

        if is_first and request.call not in self._app_calls:
            finished = [each for each, task in self._app_calls.items() if task.done()]
            for each in finished[:-REMEMBERED_CALLS]:
                del self._app_calls[each]
            self._app_calls[request.call] = asyncio.create_task(call())
        if request.call not in self._app_calls:
            raise Unavailable("the call was sent to the app, and its result is not known")
        return await asyncio.shield(self._app_calls[request.call])

    async def _of_browser(self) -> Sequence[Tool]:
        self._browser_tools = self._browser_tools or (await self._bus.ask(ListBrowserTools())).tools
        return self._browser_tools

    def _app_of(self, state: Run) -> AppTools:
        """Each trial has its own conversation with the app."""
        if not (state.session and (errand := state.errand)):
            raise trial_over()
        if errand not in self._apps:
            self._apps = dict([*self._apps.items(), (errand, AppTools(self._bus, state.session))][-REMEMBERED_APPS:])
        return self._apps[errand]

    async def _run_of(self, session: str) -> str:
        if not (run := await self._runs.awaiting(session)):
            raise trial_over()
        return run
