"""Reading and changing projects: their settings and their members."""

from http import HTTPStatus
from typing import Any

from pydantic import ValidationError

from offshift_chassis.bus import Bus, describe
from offshift_contracts import projects
from offshift_contracts.access import Permission
from offshift_contracts.ids import new_id
from offshift_contracts.message import Done, Event
from offshift_contracts.people import DirectoryChange
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ProjectSettings, VariableSet
from offshift_projects import rights
from offshift_projects.directory import DirectoryLog
from offshift_projects.models import Models
from offshift_projects.settings import ProjectsSettings
from offshift_projects.state import Directory, Project, User

# With the project's values, this keeps a reply that holds secrets small enough to bypass the object store.
SETTINGS_BYTES = 400_000


class Projects:
    def __init__(self, directory: DirectoryLog, models: Models) -> None:
        self._default_sandbox = ProjectsSettings().sandbox
        self._directory, self._models = directory, models

    def register(self, bus: Bus) -> None:
        bus.on(projects.GetProject, self._get)
        bus.on(projects.ListProjects, self._list)
        for change in (projects.AddProject, projects.ChangeProject, projects.DeleteProject, projects.SetMember):
            bus.on(change, self._change, senders={"gateway"})

    async def require(self, person: str, permission: Permission, name: str) -> Project:
        """The project, if the person may do this in it."""
        state = await self._directory.read()
        return rights.require_in(rights.asker(state, person), permission, state.project_named(name))

    async def find(self, project_id: str) -> Project | None:
        """None once it is deleted. No right is checked."""
        return (await self._directory.read()).projects.get(project_id)

    async def _get(self, request: projects.GetProject, sender: str) -> projects.ProjectView:
        state = await self._directory.read()
        user = rights.asker(state, request.person, sender)
        project = rights.require_in(user, "read_project", state.project_named(request.project))
        values = (
            projects.ValueInfo(
                name=name,
                secret=not isinstance(value.set, VariableSet),
                value=value.set.value if isinstance(value.set, VariableSet) else None,
                source=value.set.source,
                set_by=value.set_by,
                set_at=value.set_at,
            )
            for name, value in sorted(project.values.items())
        )
        return projects.ProjectView(
            **dict(_summary(user, project)),
            id=project.id,
            permissions=rights.permissions(user, project),
            settings=project.settings,
            members=project.members,
            values=tuple(values),
        )

    async def _list(self, request: projects.ListProjects, sender: str) -> projects.ProjectList:
        state = await self._directory.read()
        user = rights.asker(state, request.person, sender)
        found = rights.readable(state, user, request.repository)
        return projects.ProjectList(projects=tuple(_summary(user, project) for project in found))

    async def _change(self, request: DirectoryChange, sender: str) -> Done:
        return await self._directory.change(request, lambda state, user: self._decide(state, user, request))

    def _decide(self, state: Directory, user: User, request: DirectoryChange) -> list[Event]:
        match request:
            case projects.AddProject():
                rights.require(user, "manage_project")
                if request.project in state.project_ids:
                    raise Refusal("project_exists", f"there is a project {request.project}", HTTPStatus.CONFLICT)
                settings = self._changed_settings(state, user, None, request.settings)
                return [projects.ProjectAdded(project_id=new_id(), project=request.project, settings=settings)]
            case projects.ChangeProject():
                project = rights.require_in(user, "manage_project", state.project_named(request.project))
                before, after = (
                    project.settings,
                    self._changed_settings(state, user, project.settings, request.settings),
                )
                if after.repository != before.repository or set(after.approved_refs) - set(before.approved_refs):
                    rights.require_for_secrets(user, project)
                return [projects.ProjectChanged(project_id=project.id, settings=after)] if after != before else []
            case projects.DeleteProject():
                project = rights.require_in(user, "manage_project_secrets", state.project_named(request.project))
                return [projects.ProjectDeleted(project_id=project.id, project=project.name)]
            case projects.SetMember():
                project = rights.require_in(user, "manage_project", state.project_named(request.project))
                if project.members.get(state.user(request.user).name) == request.role:
                    return []
                return [projects.MemberSet(project_id=project.id, user=request.user, role=request.role)]
        raise LookupError(request.message_type)

    def _changed_settings(
        self, state: Directory, user: User, before: ProjectSettings | None, changes: dict[str, Any]
    ) -> ProjectSettings:
        old = before.model_dump() if before else {}
        new = {"sandbox": self._default_sandbox} | _patched(old, changes)
        if isinstance(changes.get("boot"), dict):
            new["boot"] = _patched(old.get("boot", {}), changes["boot"])
        try:
            settings = ProjectSettings.model_validate(new, extra="forbid")
        except ValidationError as error:
            raise Refusal("invalid_settings", describe(error)) from None
        if len(settings.model_dump_json().encode()) > SETTINGS_BYTES:
            raise Refusal("invalid_settings", f"a project's settings may have {SETTINGS_BYTES:,} bytes as JSON")
        if settings.repository != old.get("repository"):
            rights.projects_at(state, user, settings.repository, "manage_project")
        if settings.agent and settings.agent != old.get("agent"):
            self._models.providers_of(settings.agent)
        return settings


def _patched(old: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A null for a field that does not exist is kept, to be refused."""
    return {name: value for name, value in (old | changes).items() if value is not None or name not in old}


def _summary(user: User, project: Project) -> projects.ProjectSummary:
    return projects.ProjectSummary(
        project=project.name,
        repository=project.settings.repository,
        role="admin" if user.admin else project.members[user.name],
    )
