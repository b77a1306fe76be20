"""A project's environment: plain variables, which the log holds, and secrets, whose values the vault holds."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_chassis.scrub import Scrubber
from offshift_contracts import limits, projects
from offshift_contracts.access import check_variable, json_size
from offshift_contracts.ids import new_id
from offshift_contracts.message import Done, Event
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import SecretSet, SetValues, Source, VariableSet
from offshift_projects import rights
from offshift_projects.directory import DirectoryLog
from offshift_projects.models import PROVIDERS, Models
from offshift_projects.state import Directory, Project, User
from offshift_projects.vault import Vault

SIZE_STEP = 256
VALUES_PER_PROJECT = 1000


class Values:
    def __init__(self, directory: DirectoryLog, vault: Vault, models: Models) -> None:
        self._directory, self._vault, self._models = directory, vault, models

    def register(self, bus: Bus) -> None:
        bus.on(SetValues, self._set_for_person, senders={"gateway"})
        bus.on(projects.RemoveValue, self._remove, senders={"gateway"})

    async def set_for_assistant(self, person: str, project: str, values: Mapping[str, str], *, secret: bool) -> None:
        """A secret needs manage_project_secrets from `person`, who gave it. A variable needs only run_session.

        A variable never replaces what a person set: that is refused with `set_by_person`.
        """
        await self._set(
            SetValues(person=person, project=project, secret=secret, values=dict(values)), "setup_assistant"
        )

    async def secrets_of(self, project: Project) -> dict[str, str]:
        labels = {secret.stored_as: _label(secret) for secret in project.secrets if secret.stored_as}
        stored = await self._vault.load(labels)
        values = {}
        for secret in project.secrets:
            value = await self._models.key(secret.provider) if secret.provider else stored[secret.stored_as or ""]
            if value:
                values[secret.name] = value
        return values

    async def _set_for_person(self, request: SetValues, sender: str) -> Done:
        if request.source == "entered":
            return await self._set(request, "entered")
        if request.source == "organization_key" and request.secret:
            return await self._set(request, "organization_key")
        raise Refusal("invalid_source", "a secret's source is `entered` or `organization_key`")

    async def _set(self, request: SetValues, source: Source) -> Done:
        state = await self._directory.read()
        # First, so that nothing is stored for someone without the right.
        project = _project_to_set(state, rights.asker(state, request.person), request, source)
        events = [await self._event(project, request, source, name) for name in request.values]
        _check_change(project, events)
        await self._vault.store(
            {
                event.stored_as: (_label(event), request.values[event.name])
                for event in events
                if isinstance(event, SecretSet) and event.stored_as
            }
        )

        def decide(state: Directory, user: User) -> Sequence[Event]:
            _project_to_set(state, user, request, source)
            _check_change(rights.require_in(user, "read_project", state.projects.get(project.id)), events)
            return events

        return await self._directory.change(request, decide)

    async def _event(self, project: Project, request: SetValues, source: Source, name: str) -> SecretSet | VariableSet:
        value = request.values[name]
        check_variable(name, value)
        if not request.secret:
            return VariableSet(project_id=project.id, name=name, value=value, source=source)
        if not value.strip():
            raise Refusal("invalid_secret", f"the secret {name} is empty")
        provider = None
        if source == "organization_key":
            provider = next((each for each in PROVIDERS if each == value), None)
            if not (provider and await self._models.key(provider)):
                raise Refusal("missing_key", f"name a provider whose key is set: {' or '.join(PROVIDERS)}")
        return SecretSet(
            project_id=project.id,
            name=name,
            source=source,
            stored_as=None if provider else new_id(),
            provider=provider,
            size=math.ceil(json_size({name: value}) / SIZE_STEP) * SIZE_STEP,
        )

    async def _remove(self, request: projects.RemoveValue, sender: str) -> Done:
        def decide(state: Directory, user: User) -> Sequence[Event]:
            project = state.project_named(request.project)
            project = rights.require_in(user, "manage_project_secrets" if request.secret else "manage_project", project)
            value = project.values.get(request.name)
            if not value or isinstance(value.set, SecretSet) != request.secret:
                kind = "secret" if request.secret else "variable"
                raise Refusal(f"{kind}_not_found", f"{project.name} has no {kind} of this name", HTTPStatus.NOT_FOUND)
            return [projects.ValueRemoved(project_id=project.id, name=request.name)]

        return await self._directory.change(request, decide)

    async def scrubbed(self, project: Project, texts: Sequence[str], password: str | None = None) -> tuple[str, ...]:
        values = (*(await self.secrets_of(project)).values(), *filter(None, [password]))
        return await asyncio.to_thread(lambda: tuple(map(_scrubber(values).scrub, texts)))


_scrubber = lru_cache(maxsize=32)(Scrubber)


def _project_to_set(state: Directory, user: User, request: SetValues, source: Source) -> Project:
    project = state.project_named(request.project)
    if not request.secret:
        return rights.require_in(user, "run_session" if source == "setup_assistant" else "manage_project", project)
    project = rights.require_in(user, "manage_project_secrets", project)
    if source == "organization_key":
        rights.require(user, "manage_credentials", project)
    return project


def _check_change(project: Project, events: Sequence[SecretSet | VariableSet]) -> None:
    for event in events:
        if isinstance(event, VariableSet) and (old := project.values.get(event.name)):
            if event.source == "setup_assistant" and (isinstance(old.set, SecretSet) or old.set.source == "entered"):
                raise Refusal("set_by_person", f"a person has set {event.name}, so it stays", HTTPStatus.CONFLICT)
            if isinstance(old.set, SecretSet):
                detail = f"{event.name} is a secret, and anyone in the project can read a variable: remove it first"
                raise Refusal("is_secret", detail, HTTPStatus.CONFLICT)
    after = {name: value.set for name, value in project.values.items()} | {event.name: event for event in events}
    size = sum(
        each.size if isinstance(each, SecretSet) else json_size({each.name: each.value}) for each in after.values()
    )
    if len(after) > VALUES_PER_PROJECT or size > limits.SECRETS_BYTES:
        detail = f"a project has at most {VALUES_PER_PROJECT} secrets and variables, of {limits.SECRETS_BYTES:,} bytes"
        raise Refusal("secrets_too_large", f"{detail} together")


def _label(secret: SecretSet) -> str:
    return f"secret/{secret.project_id}/{secret.name}/{secret.stored_as}"
