"""What the parts of one sandbox share."""

from collections.abc import Mapping
from dataclasses import dataclass

from offshift_chassis.blobs import SessionBlobs
from offshift_chassis.bus import Bus
from offshift_chassis.mirror import Mirror
from offshift_contracts.access import GetGitCredential, GitCredential
from offshift_contracts.hosting import Lease
from offshift_contracts.values import Author
from offshift_sandboxes.backends.interface import Backend
from offshift_sandboxes.broker.upstream import Upstream
from offshift_sandboxes.directory import SandboxDirectory
from offshift_sandboxes.programs import Programs
from offshift_sandboxes.record import Record
from offshift_sandboxes.reporter import Reporter
from offshift_sandboxes.settings import SandboxesSettings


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
    backends: Mapping[str, Backend]
    upstream: Upstream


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

    @property
    def mirror(self) -> Mirror:
        return Mirror(self.host.settings.home / "mirrors", self.lease.spec.repository)

    async def git_credential(self) -> GitCredential:
        request = GetGitCredential(session=self.directory.session, repository=self.lease.spec.repository)
        return await self.host.bus.ask(request, patience=None)


def git_identity(author: Author) -> dict[str, str]:
    return {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", author.name), ("EMAIL", author.email))
    }
