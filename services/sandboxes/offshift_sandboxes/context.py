"""What the parts of one sandbox share."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from offshift_chassis.blobs import SessionBlobs
from offshift_chassis.bus import Bus
from offshift_chassis.mirror import Mirror
from offshift_contracts.access import GetGitCredential, GitCredential
from offshift_contracts.boots import GetProjectAccess, ProjectAccess
from offshift_contracts.hosting import Lease
from offshift_contracts.values import Author
from offshift_sandboxes.backends.interface import Backend
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.booting.kept import KeptCheckouts
from offshift_sandboxes.booting.prebuilds import Prebuilds
from offshift_sandboxes.broker.upstream import Upstream
from offshift_sandboxes.browser_tools import BrowserToolList
from offshift_sandboxes.directory import SandboxDirectory
from offshift_sandboxes.model_key import ModelKey
from offshift_sandboxes.pacing import Pacing
from offshift_sandboxes.programs import Programs
from offshift_sandboxes.record import Record
from offshift_sandboxes.reporter import Reporter
from offshift_sandboxes.settings import SandboxesSettings

# Each takes a tenth of a millisecond, and other sandboxes share this loop.
MASKS_AT_ONCE = 20


class Fatal(Exception):
    """The sandbox cannot go on."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class HostContext:
    id: str
    owner: str
    bus: Bus
    settings: SandboxesSettings
    limits: BackendSettings
    backends: Mapping[str, Backend]
    upstream: Upstream
    prebuilds: Prebuilds
    kept: KeptCheckouts
    browser_tools: BrowserToolList = field(default_factory=BrowserToolList)
    pacing: Pacing = field(default_factory=Pacing)


@dataclass(frozen=True)
class Context:
    host: HostContext
    directory: SandboxDirectory
    backend: Backend
    lease: Lease
    record: Record
    reporter: Reporter
    programs: Programs
    blobs: SessionBlobs
    model_key: ModelKey

    @property
    def mirror(self) -> Mirror:
        return Mirror(self.host.settings.home / "mirrors", self.lease.spec.repository)

    async def git_credential(self) -> GitCredential:
        request = GetGitCredential(session=self.directory.session, repository=self.lease.spec.repository)
        return await self.host.bus.ask(request, patience=None)

    async def project_access(self, person: str) -> ProjectAccess:
        """What the project gives now. From here on its secrets are masked, and its hosts allowed."""
        spec = self.lease.spec
        request = GetProjectAccess(
            session=self.directory.session, project=spec.project, person=person, secrets=spec.secrets
        )
        access = await self.host.bus.ask(request, patience=None)
        for count, secret in enumerate(set(access.secrets.values()).difference(self.record.masks), 1):
            self.reporter.mask(secret)
            if count % MASKS_AT_ONCE == 0:
                await asyncio.sleep(0)
        self.record.project_hosts = access.settings.allowed_hosts
        return access

    def environment(self, variables: Mapping[str, str], author: Author) -> dict[str, str]:
        """For the repository's own code and for the agent."""
        return {**self.host.settings.environment(), **self.record.boot.plan.env, **variables, **git_identity(author)}


def git_identity(author: Author) -> dict[str, str]:
    return {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", author.name), ("EMAIL", author.email))
    }
