"""A boot's plan, as the host reads it. One from restored work was made in the sandbox, and is not trusted."""

import asyncio
from collections.abc import Collection
from typing import Any

from pydantic import Field

from offshift_chassis.mirror import Mirror
from offshift_contracts.events import SessionSpec
from offshift_contracts.message import Model
from offshift_supervisor.boot.plan import make_plan

SUBMODULES = "submodules"
BRIEFINGS = {
    SUBMODULES: (
        "A change inside a git submodule cannot be published, so make none unless you are asked to. "
        "A submodule that is empty could not be fetched."
    ),
    "setup": (
        "The repository's setup has run, and `git status` may show files that it changed. They are left out of your "
        "work unless you commit them, so stage files by name and not with `git add -A` or `git commit -a`."
    ),
}


class Step(Model):
    name: str = Field(pattern=r"^[a-z]{1,20}$")
    job: dict[str, Any]
    cached: bool
    keep: bool


class Plan(Model):
    source: str = ""
    steps: tuple[Step, ...] = ()
    env: dict[str, str] = {}
    image: str | None = None
    inputs: str = ""
    files: dict[str, str] = {}
    secrets: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()

    @property
    def briefing(self) -> str:
        """What the agent should know of its workspace."""
        return " ".join((*self.gaps, *(BRIEFINGS[step.name] for step in self.steps if step.name in BRIEFINGS)))

    @property
    def building_steps(self) -> tuple[Step, ...]:
        """Those that make a prebuild: the cached ones, and what they need running."""
        last = max((index for index, step in enumerate(self.steps) if step.cached), default=-1)
        return self.steps[: last + 1]


def missing_secrets(plan: Plan, given: Collection[str], spec: SessionSpec) -> str | None:
    """What to say if the boot lacks some of the secrets that it needs."""
    if not (names := [name for name in plan.secrets if name not in given]):
        return None
    lack = f"the boot needs secrets that it lacks: {', '.join(names)}"
    command = f"`offshift secret set {spec.project or 'PROJECT'} {'NAME' if names[1:] else names[0]}`"
    if not spec.project:
        return f"{lack}. Only a project has secrets: `offshift project add PROJECT REPO`, then {command}"
    if not spec.secrets:
        return f"{lack}. This session runs without the project's secrets; one on its default branch has them"
    return f"{lack}. A maintainer sets one with {command}"


async def plan_of(mirror: Mirror, commit: str | None, settings: dict[str, Any] | None) -> Plan:
    """Raises `PlanError` for a file that cannot be read."""
    return Plan.model_validate(await asyncio.to_thread(make_plan, str(mirror.objects.parent), commit, settings))
