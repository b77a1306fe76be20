"""The logs of the projects' sandboxes, and what decisions about them need to know."""

from collections.abc import Callable, Sequence
from datetime import datetime

from offshift_chassis.store import Store
from offshift_contracts.message import Event
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import SANDBOX_LOG_PREFIX, Helper
from offshift_projects.boots.rules import Decision, HelpOffer
from offshift_projects.boots.state import ProjectSandbox
from offshift_projects.models import Models
from offshift_projects.state import Project

# One for each provider, of the agents that can be left without a shell.
ASSISTANT_AGENTS = ("claude", "codex")


class ProjectSandboxes:
    def __init__(self, store: Store[ProjectSandbox], models: Models, most_tries: int) -> None:
        self._store, self._models, self.most_tries = store, models, most_tries

    async def read(self, project_id: str) -> ProjectSandbox:
        return (await self._store.read(SANDBOX_LOG_PREFIX + project_id)).state

    async def decide(
        self, project_id: str, command: Callable[[Decision], None], *, actor: str, cause: str
    ) -> ProjectSandbox:
        def events(state: ProjectSandbox, now: datetime) -> Sequence[Event]:
            decision = Decision(state, self.most_tries, now)
            command(decision)
            return decision.events

        return (await self._store.execute(SANDBOX_LOG_PREFIX + project_id, events, actor=actor, cause=cause)).state

    async def offer(self, project: Project) -> HelpOffer:
        agent, model = project.settings.agent, project.settings.model
        if agent and agent != "shell":
            if why := await self._unusable(agent, model):
                return f"the coding agent cannot help, as {why}"
            return Helper(kind="coding_agent", agent=agent, model=model)
        for agent in ASSISTANT_AGENTS:
            if not await self._unusable(agent, None):
                return Helper(kind="setup_assistant", agent=agent)
        return "there is no model key, so nothing can help with the boot; store one with `offshift key set anthropic`"

    async def _unusable(self, agent: str, model: str | None) -> str | None:
        try:
            await self._models.provider_for(agent, model)
        except Refusal as refusal:
            if refusal.is_passing:
                raise
            return refusal.detail
        return None
