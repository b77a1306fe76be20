"""A boot's plan, as the host reads it. One from restored work was made in the sandbox, and is not trusted."""

import asyncio
from typing import Any

from pydantic import Field

from offshift_chassis.mirror import Mirror
from offshift_contracts.message import Model
from offshift_supervisor.boot.plan import make_plan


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

    @property
    def building_steps(self) -> tuple[Step, ...]:
        """Those that make a prebuild: the cached ones, and what they need running."""
        last = max((index for index, step in enumerate(self.steps) if step.cached), default=-1)
        return self.steps[: last + 1]


async def plan_of(mirror: Mirror, commit: str | None, settings: dict[str, Any] | None) -> Plan:
    """Raises `PlanError` for a file that cannot be read."""
    return Plan.model_validate(await asyncio.to_thread(make_plan, str(mirror.objects.parent), commit, settings))
