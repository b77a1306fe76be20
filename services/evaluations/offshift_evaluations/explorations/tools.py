"""The explorer's tools: the browser's, counted against its budget, and one that proposes a scenario."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationError

from offshift_chassis.bus import describe
from offshift_chassis.lending import arguments_of, listed
from offshift_contracts.accounts import SitePath
from offshift_contracts.browser import START_SECONDS, TAKEN_OVER, ListBrowserTools, Replay
from offshift_contracts.explorations import Evidence, ExplorationStarted, Finding
from offshift_contracts.message import Model
from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import DEFAULT_GROUP, Key, Label, Scenario
from offshift_contracts.steps import Step, Steps
from offshift_contracts.tools import CallTool, Tool, ToolReply
from offshift_evaluations.explorations import rules
from offshift_evaluations.explorations.dispatch import Dispatcher, drive
from offshift_evaluations.explorations.explorations import Explorations
from offshift_evaluations.shared import Shared

PROPOSE = "propose_scenario"
FEW_STEPS = 10
Sentences = Annotated[str, StringConstraints(min_length=1, max_length=2000)]


class ProposeScenario(Model):
    """Propose a scenario for a person to review. It is replayed at once in a new window, and you are told the result.

    Proposing a key again replaces that proposal.
    """

    key: Key = Field(description="A short name, such as cart-total.")
    title: Label
    group: Label = Field(default=DEFAULT_GROUP, description="The part of the app.")
    signed_in: bool = Field(default=True, description="False replays it as a visitor who has not signed in.")
    steps: Steps = Field(description="From the start page on, with at least one `expect_` step.")
    expected: Sentences = Field(description="What the app should do.")
    observed: Sentences = Field(description="What you saw it do.")
    found_at: SitePath = Field(description="The path of the page where you found it.")

    def finding(self) -> Finding:
        try:
            scenario = Scenario(**{name: value for name, value in self if name in Scenario.model_fields})
        except ValidationError as error:
            raise Refusal("invalid_request", describe(error).removeprefix(": ")) from None
        return Finding(scenario=scenario, expected=self.expected, observed=self.observed, found_at=self.found_at)


def propose_tool() -> Tool:
    [tool] = listed({PROPOSE: ProposeScenario})
    # Written out, since some providers take no `$ref` in a tool's schema.
    tool.input_schema["properties"]["steps"]["items"] = tool.input_schema.pop("$defs")[Step.__name__]
    return tool


class ExplorerTools:
    def __init__(self, shared: Shared, explorations: Explorations, dispatcher: Dispatcher) -> None:
        self._bus, self._library = shared.bus, shared.library
        self._explorations, self._dispatcher = explorations, dispatcher

    async def list(self, session: str) -> Sequence[Tool]:
        return [*(await self._bus.ask(ListBrowserTools())).tools, propose_tool()]

    async def call(self, request: CallTool) -> ToolReply:
        return await (self._propose if request.tool == PROPOSE else self._step)(request)

    async def _step(self, request: CallTool) -> ToolReply:
        state = await self._explorations.decide(
            request.session, lambda state, now: rules.step(state, request.call, now), cause=request.call
        )
        if state.ended:
            raise rules.over()
        async with self._using_browser(state.started):
            asked = drive(state.started, request.call, request.tool, request.arguments)
            driven = await self._bus.ask(asked, patience=START_SECONDS)
        lines = [driven.reply.text]
        lines += [f"As a step: {json.dumps(each.step.plain(), ensure_ascii=False)}" for each in driven.steps]
        if state.steps_left <= FEW_STEPS:
            lines.append(f"Calls of browser tools left: {state.steps_left}. Propose what you have found.")
        return driven.reply.but(text="\n".join(lines))

    async def _propose(self, request: CallTool) -> ToolReply:
        proposed = arguments_of(request, {PROPOSE: ProposeScenario})
        assert isinstance(proposed, ProposeScenario)
        finding, started = proposed.finding(), (await self._explorations.read(request.session)).started
        scenario = finding.scenario
        await self._library.refuse_secrets(started.project_id, [scenario])
        if scenario.key in (await self._library.read(started.project_id)).kept:
            raise Refusal("scenario_exists", f"The project has a scenario {scenario.key} already.")
        await self._explorations.decide(
            request.session, lambda state, now: rules.propose(state, request.call, finding), cause=request.call
        )
        async with self._using_browser(started):
            replayed = await self._bus.ask(_replay(started, request.call, scenario), patience=None)
            evidence = Evidence.model_validate(dict(replayed))
            await self._explorations.decide(
                request.session,
                lambda state, now: rules.replayed(state, request.call, scenario, evidence),
                cause=request.call,
            )
        if evidence.passed:
            return ToolReply(text="It is proposed, and confirmed: the replay passed.")
        return ToolReply(
            text=f"It is proposed, but not confirmed. Step {evidence.failed_step} failed: {evidence.reason}\n"
            "If the app is at fault, leave it. If your steps are, propose this key again with better ones."
        )

    @asynccontextmanager
    async def _using_browser(self, started: ExplorationStarted) -> AsyncIterator[None]:
        """A browser that is gone, or that the person may no longer use, fails the exploration."""
        try:
            yield
        except Refusal as refusal:
            if not (refusal.is_passing or refusal.code in (TAKEN_OVER, "invalid_request", "unknown_tool")):
                await self._explorations.fail(started, refusal.code, refusal.detail)
            raise
        finally:
            await self._dispatcher.close_if_ended(started.exploration)


def _replay(started: ExplorationStarted, call: str, scenario: Scenario) -> Replay:
    return Replay(
        person=started.person,
        session=started.sandbox_session,
        replay=call,
        steps=scenario.steps,
        title=scenario.title or scenario.key,
        signed_in=scenario.signed_in,
        own_origin=True,
    )
