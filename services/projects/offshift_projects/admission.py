"""Whether a prompt may run, with what, and what its sandbox is given."""

import asyncio
from collections import OrderedDict
from http import HTTPStatus
from typing import NamedTuple

from offshift_chassis.bus import Bus
from offshift_chassis.git import GitError, GitFailure
from offshift_chassis.listing import HEADS, PUBLISHED, Listing, list_refs
from offshift_contracts.access import Admission, Admit, AdmitFollowUp
from offshift_contracts.boots import GetProjectAccess, ProjectAccess
from offshift_contracts.events import SessionSpec
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import GetSessionSpec
from offshift_projects import rights
from offshift_projects.directory import DirectoryLog
from offshift_projects.keys import Keys
from offshift_projects.models import Models
from offshift_projects.quotas import Quotas, sandbox_quotas
from offshift_projects.settings import ProjectsSettings
from offshift_projects.state import Directory, Project, User
from offshift_projects.targets import is_project_name
from offshift_projects.values import Values

DEFAULT_AGENT = "claude"
LISTING_SECONDS = 6
CACHED_SPECS = 2000


class Approval(NamedTuple):
    """Why a session has no secrets, or else the listed ref that it owes them to, if it is not the default branch."""

    denied: str | None = None
    listed_as: str | None = None


def approval_of(request: Admit, project: Project, listing: Listing) -> Approval:
    """The ref counts as what the sandbox host will resolve it to, so a tag cannot pass as a branch."""
    name = listing.find(request.ref or "")
    default = listing.find_default()
    if name and name == (f"{HEADS}{listing.default_branch}" if default == "HEAD" else default):
        return Approval()
    for listed in project.settings.approved_refs:
        if name and listing.find(listed) == name:
            return Approval(listed_as=listed)
    origin, why = request.ref_published_by, "its ref is not approved"
    if (
        origin
        and name == f"{HEADS}{request.ref}"
        and name.startswith(HEADS + PUBLISHED)
        and has_secrets(origin, project)
    ):
        # Unlike the default branch, it is seldom protected: anyone with write access can push there.
        if listing.refs[name] == request.ref_published_at:
            return Approval(listed_as=origin.approved_as)
        why = "its branch has moved past the last commit of the session that made it"
    return Approval(f"{why}; `offshift project set {project.name} --approved-ref REF` approves a ref")


def has_secrets(spec: SessionSpec, project: Project) -> bool:
    """Whether the approval that the session was given still holds."""
    settings = project.settings
    is_same_code = (spec.project_id, spec.repository) == (project.id, settings.repository)
    return spec.secrets and is_same_code and spec.approved_as in (None, *settings.approved_refs)


class Admissions:
    def __init__(
        self, bus: Bus, directory: DirectoryLog, values: Values, keys: Keys, models: Models, quotas: Quotas
    ) -> None:
        self._bus, self._directory, self._values = bus, directory, values
        self._keys, self._models, self._quotas = keys, models, quotas
        self._default_sandbox = ProjectsSettings().sandbox
        self._specs: OrderedDict[str, SessionSpec] = OrderedDict()

    def register(self) -> None:
        self._bus.on(Admit, self._admit, senders={"sessions"})
        self._bus.on(AdmitFollowUp, self._admit_follow_up, senders={"sessions"})
        self._bus.on(GetProjectAccess, self._access, senders={"sandboxes"})

    async def _admit(self, request: Admit, sender: str) -> Admission:
        state = await self._directory.read()
        user = rights.asker(state, request.person, request.via or sender)
        project = _project_of(state, user, request.target)
        spec = SessionSpec(repository=request.target, ref=request.ref, agent=DEFAULT_AGENT, model=request.model)
        spec = spec.but(backend=self._default_sandbox)
        if project:
            settings, approval = project.settings, await self._approval(request, project)
            says_why = approval.denied and project.secrets
            spec = spec.but(
                repository=settings.repository,
                agent=settings.agent or DEFAULT_AGENT,
                backend=settings.sandbox,
                project=project.name,
                project_id=project.id,
                secrets=not approval.denied,
                approved_as=approval.listed_as,
                notice=f"This session runs without the project's secrets: {approval.denied}." if says_why else None,
            )
            if request.agent in (None, spec.agent):
                spec = spec.but(model=request.model or settings.model)
        spec = spec.but(agent=request.agent or spec.agent, backend=request.backend or spec.backend)
        return await self._admission(user, project, spec)

    async def _admit_follow_up(self, request: AdmitFollowUp, sender: str) -> Admission:
        state, spec = await self._directory.read(), request.spec
        user = rights.asker(state, request.person, request.via or sender)
        project = state.projects.get(spec.project_id or "")
        if not user.admin:
            project = rights.require_in(user, "run_session", project)
            if project.settings.repository != spec.repository:
                detail = f"the repository of {project.name} has changed since this session began: start a new one"
                raise Refusal("repository_changed", detail, HTTPStatus.CONFLICT)
        return await self._admission(user, project, spec)

    async def _admission(self, user: User, project: Project | None, spec: SessionSpec) -> Admission:
        provider = await self._models.provider_for(spec.agent, spec.model)
        if provider:
            (await self._quotas.allowance("tokens", user, project)).require()
        return Admission(
            author=user.author,
            spec=spec.but(provider=provider),
            must_scrub=bool(project and project.secrets),
            sandbox_quotas=sandbox_quotas(user, project),
        )

    async def _approval(self, request: Admit, project: Project) -> Approval:
        if not request.secrets:
            return Approval("it was started without them, as for code from a fork")
        if request.ref in (None, "HEAD"):
            return Approval()
        if request.ref in project.settings.approved_refs:
            return Approval(listed_as=request.ref)
        remote = await self._keys.remote(project.settings.repository)
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                return approval_of(request, project, await list_refs(remote))
        except (GitError, GitFailure, TimeoutError):
            return Approval("the repository did not say which branch is its default")

    async def _access(self, request: GetProjectAccess, sender: str) -> ProjectAccess:
        spec = await self._spec(request.session) if request.project else None
        state = await self._directory.read()
        user, project = state.users.get(request.person), state.projects.get((spec and spec.project_id) or "")
        allowance = await self._quotas.allowance("tokens", user, project)
        access = ProjectAccess(tokens_left=allowance.left, quota=allowance.refusal)
        if not (spec and project):
            return access.but(may_run=not spec)
        may_run = user and "run_session" in rights.permissions(user, project)
        is_given = request.secrets and may_run and has_secrets(spec, project)
        secrets = await self._values.secrets_of(project) if is_given else {}
        return access.but(
            settings=project.settings.boot, variables=project.variables, secrets=secrets, may_run=bool(may_run)
        )

    async def _spec(self, session: str) -> SessionSpec:
        """From the session's log, and not from the host that asks. It never changes."""
        if session not in self._specs:
            self._specs[session] = (await self._bus.ask(GetSessionSpec(session=session))).spec
            if len(self._specs) > CACHED_SPECS:
                self._specs.popitem(last=False)
        return self._specs[session]


def _project_of(state: Directory, user: User, target: str) -> Project | None:
    if is_project_name(target):
        return rights.require_in(user, "run_session", state.project_named(target))
    found = rights.projects_at(state, user, target, "run_session")
    if len(found) > 1:
        names = ", ".join(project.name for project in found)
        raise Refusal("ambiguous_target", f"several projects have this repository; name one: {names}")
    return found[0] if found else None
