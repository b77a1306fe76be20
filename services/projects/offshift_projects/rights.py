"""Who may do what. Every right is decided here, and what is not granted is denied."""

from http import HTTPStatus
from typing import get_args

from offshift_contracts.access import Permission
from offshift_contracts.people import Role
from offshift_contracts.problems import Refusal
from offshift_projects.state import Directory, Project, User
from offshift_projects.targets import remote_of, same_repository

# Any other name on the bus is a bot's, and its platform's.
OWN_SERVICES = frozenset({"gateway", "sessions", "projects", "publisher", "sandboxes", "browser", "evaluations"})

_EVERYTHING: tuple[Permission, ...] = get_args(Permission)
_VIEWER: tuple[Permission, ...] = ("read_project",)
_DEVELOPER: tuple[Permission, ...] = (*_VIEWER, "run_session", "answer_input_request", "publish_pull_request")
_ROLES: dict[Role, tuple[Permission, ...]] = {
    "viewer": _VIEWER,
    "developer": _DEVELOPER,
    "maintainer": (
        *_DEVELOPER,
        "take_over_browser",
        "manage_recordings",
        "replace_scenarios",
        "manage_project",
        "manage_project_secrets",
    ),
}


def asker(state: Directory, person: str, via: str = "projects") -> User:
    """The person, if they exist and the service `via` may speak for them."""
    if person not in state.users:
        raise _forbidden(f"{person} does not have the right to use offshift")
    if via not in OWN_SERVICES and person not in state.identities.get(via, {}).values():
        raise _forbidden(f"{person} has no linked {via} account, so the {via} bot may not act for them")
    return state.users[person]


def permissions(user: User, project: Project | None) -> tuple[Permission, ...]:
    """Without a project, those over the server and over sessions that belong to none."""
    if user.admin:
        return _EVERYTHING
    return _ROLES[project.members[user.name]] if project and user.name in project.members else ()


def require(user: User, permission: Permission, project: Project | None = None) -> None:
    if permission not in permissions(user, project):
        raise _forbidden(f"{user.name} does not have the right {permission}{f' in {project.name}' if project else ''}")


def require_in(user: User, permission: Permission, project: Project | None) -> Project:
    """To someone who may not read it, a project is as absent as one that does not exist."""
    if project is None or not permissions(user, project):
        detail = "there is no such project, or you are not a member; `offshift project list` shows yours"
        raise Refusal("project_not_found", detail, HTTPStatus.NOT_FOUND)
    require(user, permission, project)
    return project


def require_over_tokens(user: User, owner: str) -> None:
    if owner != user.name:
        require(user, "manage_api_keys")


def require_for_secrets(user: User, project: Project) -> None:
    """Handing a project's secrets to other code needs what setting each of them needs."""
    require(user, "manage_project_secrets", project)
    if any(secret.provider for secret in project.secrets):
        require(user, "manage_credentials", project)


def readable(state: Directory, user: User, repository: str | None = None) -> list[Project]:
    found = [project for project in state.projects.values() if permissions(user, project)]
    if repository is not None:
        found = [project for project in found if same_repository(project.settings.repository, repository)]
    return sorted(found, key=lambda project: project.name)


def projects_at(state: Directory, user: User, repository: str, permission: Permission) -> list[Project]:
    """The person's projects of this repository. Only an admin may name a path, or a repository that has none."""
    found = readable(state, user, repository) if remote_of(repository) or user.admin else []
    if not (found or user.admin):
        raise _forbidden(
            "only an admin may name a path on the server, or a repository that is not one of their projects;"
            " `offshift project list` shows yours"
        )
    allowed = [project for project in found if permission in permissions(user, project)]
    if found and not allowed:
        require(user, permission, found[0])
    return allowed


def _forbidden(detail: str) -> Refusal:
    return Refusal("forbidden", detail, HTTPStatus.FORBIDDEN)
