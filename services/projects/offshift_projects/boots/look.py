"""What a project's boot would run, from a look at the files of its default ref. Nothing of theirs is run."""

import asyncio
from typing import Any

from offshift_chassis.git import GitFailure
from offshift_chassis.home import state_directory
from offshift_chassis.mirror import Mirror
from offshift_contracts.problems import Refusal
from offshift_contracts.project_sandbox import BootLook, LookAtBoot, PlannedStep
from offshift_projects.keys import Keys
from offshift_projects.projects import Projects
from offshift_supervisor.boot.plan import PlanError, make_plan


class Look:
    def __init__(self, projects: Projects, keys: Keys) -> None:
        self._projects, self._keys = projects, keys

    async def at_boot(self, request: LookAtBoot, sender: str) -> BootLook:
        project = await self._projects.require(request.person, "read_project", request.project)
        repository, settings = project.settings.repository, project.settings.boot.model_dump(mode="json")
        mirror = Mirror(state_directory() / "mirrors", repository)
        try:
            start = await mirror.resolve(None, await self._keys.git_credential(repository))
            plan = await asyncio.to_thread(make_plan, str(mirror.objects.parent), start.commit, settings)
        except GitFailure as error:
            raise Refusal(error.failure.code, error.failure.message) from None
        except PlanError as error:
            raise Refusal("invalid_boot", str(error)) from None
        return BootLook(
            commit=start.commit,
            source=plan["source"],
            steps=tuple(PlannedStep(name=step["name"], does=_describe(step["job"])) for step in plan["steps"]),
            missing_secrets=tuple(name for name in plan["secrets"] if name not in project.values),
        )


def _describe(job: dict[str, Any]) -> str:
    match job:
        case {"step": "submodules"}:
            return "fetch the submodules"
        case {"packages": packages}:
            return f"install {', '.join(packages)}"
        case {"companions": companions}:
            return "\n".join(companion.get("command") or f"start {companion['name']}" for companion in companions)
        case {"step": "ready", "path": path, "port": port}:
            return f"wait until {path} answers" + (f" on port {port}" if port else "")
    return str(job.get("script") or job["path"]).strip()
