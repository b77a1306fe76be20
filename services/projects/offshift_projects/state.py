"""What the log `directory` adds up to: people, projects and quotas."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

from offshift_contracts import people, projects, usage
from offshift_contracts.message import Event, Model, Stamp
from offshift_contracts.people import ADMIN, Role
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ProjectSettings, SecretSet, VariableSet
from offshift_contracts.usage import Meter, Quota
from offshift_contracts.values import Author

K = TypeVar("K")
V = TypeVar("V")

REMEMBERED_REQUESTS = 500


class User(Model):
    name: str
    author: Author
    admin: bool
    quotas: dict[Meter, Quota] = {}


class Token(Model):
    id: str
    user: str
    label: str
    issued_at: datetime


class Value(Model):
    set: SecretSet | VariableSet
    set_by: str
    set_at: datetime


class Project(Model):
    id: str
    name: str
    settings: ProjectSettings
    members: dict[str, Role] = {}
    values: dict[str, Value] = {}
    quotas: dict[Meter, Quota] = {}

    @property
    def secrets(self) -> list[SecretSet]:
        return [value.set for value in self.values.values() if isinstance(value.set, SecretSet)]

    @property
    def variables(self) -> dict[str, str]:
        return {name: value.set.value for name, value in self.values.items() if isinstance(value.set, VariableSet)}


FIRST_ADMIN = User(name=ADMIN, author=Author(name="offshift admin", email="admin@offshift.invalid"), admin=True)


class Directory(Model):
    users: dict[str, User] = {ADMIN: FIRST_ADMIN}
    removed_users: frozenset[str] = frozenset()
    tokens: dict[str, Token] = {}
    """By digest."""
    identities: dict[str, dict[str, str]] = {}
    """The user of each platform's accounts."""
    projects: dict[str, Project] = {}
    project_ids: dict[str, str] = {}
    causes: tuple[str, ...] = ()
    """The latest requests that changed something."""

    def user(self, name: str) -> User:
        if name not in self.users:
            raise Refusal("user_not_found", f"there is no user {name}; `offshift user list` shows them", 404)
        return self.users[name]

    def project_named(self, name: str) -> Project | None:
        return self.projects.get(self.project_ids.get(name, ""))

    @property
    def value_ids(self) -> set[str]:
        return {each.stored_as for project in self.projects.values() for each in project.secrets if each.stored_as}


def evolve(state: Directory, event: Event, stamp: Stamp) -> Directory:
    if stamp.cause not in state.causes[-1:]:
        state = state.but(causes=(*state.causes[-REMEMBERED_REQUESTS:], stamp.cause))
    match event:
        case projects.ProjectEvent():
            return _after_project_event(state, event, stamp)
        case people.UserSet():
            quotas = state.users[event.user].quotas if event.user in state.users else {}
            user = User(name=event.user, author=event.author, admin=event.admin, quotas=quotas)
            return state.but(users=_put(state.users, event.user, user))
        case people.UserRemoved():
            return _without_user(state, event.user)
        case people.TokenIssued():
            token = Token(id=event.token, user=event.user, label=event.label, issued_at=stamp.time)
            return state.but(tokens=_put(state.tokens, event.digest, token))
        case people.TokenRevoked():
            return state.but(tokens=_put(state.tokens, event.digest, None))
        case people.IdentityLinked() | people.IdentityUnlinked():
            linked = event.user if isinstance(event, people.IdentityLinked) else None
            accounts = _put(state.identities.get(event.platform, {}), event.account, linked)
            return state.but(identities=_put(state.identities, event.platform, accounts))
        case usage.QuotaSet(scope="user"):
            user = state.users[event.holder]
            user = user.but(quotas=_put(user.quotas, event.meter, event.quota))
            return state.but(users=_put(state.users, user.name, user))
        case usage.QuotaSet():
            project = state.projects[event.holder]
            return _with_project(state, project, quotas=_put(project.quotas, event.meter, event.quota))
    raise LookupError(f"{event.message_type} does not belong in the directory's log")


def _after_project_event(state: Directory, event: projects.ProjectEvent, stamp: Stamp) -> Directory:
    if isinstance(event, projects.ProjectAdded):
        project = Project(id=event.project_id, name=event.project, settings=event.settings)
        return _with_project(state.but(project_ids=_put(state.project_ids, project.name, project.id)), project)
    project = state.projects[event.project_id]
    match event:
        case projects.ProjectChanged():
            return _with_project(state, project, settings=event.settings)
        case projects.ProjectDeleted():
            ids = _put(state.project_ids, project.name, None)
            return state.but(projects=_put(state.projects, project.id, None), project_ids=ids)
        case projects.MemberSet():
            return _with_project(state, project, members=_put(project.members, event.user, event.role))
        case SecretSet() | VariableSet():
            value = Value(set=event, set_by=stamp.actor, set_at=stamp.time)
            return _with_project(state, project, values=_put(project.values, event.name, value))
        case projects.ValueRemoved():
            return _with_project(state, project, values=_put(project.values, event.name, None))
    raise LookupError(f"{event.message_type} does not belong in the directory's log")


def _without_user(state: Directory, name: str) -> Directory:
    return state.but(
        users=_put(state.users, name, None),
        removed_users=state.removed_users | {name},
        tokens={digest: token for digest, token in state.tokens.items() if token.user != name},
        identities={
            platform: {account: user for account, user in accounts.items() if user != name}
            for platform, accounts in state.identities.items()
        },
        projects={key: each.but(members=_put(each.members, name, None)) for key, each in state.projects.items()},
    )


def _with_project(state: Directory, project: Project, **changes: Any) -> Directory:
    return state.but(projects=_put(state.projects, project.id, project.but(**changes)))


def _put(mapping: Mapping[K, V], key: K, value: V | None) -> dict[K, V]:
    """A copy with this value, or without the key for None."""
    copy = dict(mapping)
    if value is None:
        copy.pop(key, None)
    else:
        copy[key] = value
    return copy
