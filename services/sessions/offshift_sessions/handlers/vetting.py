"""A sandbox host with a bus user of its own may ask any service only about the sessions that are leased to it."""

from http import HTTPStatus
from typing import Any

from offshift_chassis.bus import Bus
from offshift_contracts.access import GetSessionKeys
from offshift_contracts.hosting import FENCED, ClaimSandbox, SyncSandbox
from offshift_contracts.hosts import ReportHost, VetHostRequest
from offshift_contracts.message import Done, Message, Request
from offshift_contracts.problems import Refusal
from offshift_contracts.work import LendBlob
from offshift_sessions.core import describe
from offshift_sessions.core.state import Session
from offshift_sessions.sessions import Sessions


class Vetting:
    def __init__(self, sessions: Sessions, bus: Bus) -> None:
        self._sessions, self._bus = sessions, bus

    def register(self) -> None:
        self._bus.vet_host = self._vet
        self._bus.on(VetHostRequest, self._vet_for_another, senders={"projects", "browser", "evaluations", "publisher"})

    async def _vet_for_another(self, request: VetHostRequest, sender: str) -> Done:
        await self._vet(request.request.read(), request.host)
        return Done()

    async def _vet(self, request: Message | None, host: str) -> None:
        if not (isinstance(request, Request) and await self._is_allowed(request, host)):
            raise Refusal(FENCED, f"that belongs to no session that is leased to the host {host}", HTTPStatus.CONFLICT)

    async def _is_allowed(self, request: Request[Any], host: str) -> bool:
        if isinstance(request, ReportHost | ClaimSandbox):
            return request.host == host
        if not (session := getattr(request, "session", None)):
            return False
        state = (await self._sessions.read(session)).state
        # A host must be able to hear that its sandbox was released.
        lease = state.leases.get(request.sandbox) if isinstance(request, SyncSandbox) else state.lease
        if lease and lease.host == host:
            return _is_about(request, state)
        opens_checkpoint = isinstance(request, LendBlob) or (
            isinstance(request, GetSessionKeys) and not request.provider
        )
        return opens_checkpoint and await self._starts_from(session, host)

    async def _starts_from(self, seed: str, host: str) -> bool:
        """Whether one of the host's sandboxes starts from that session's saved work."""
        leased = "SELECT id FROM sessions WHERE lease_due IS NOT NULL AND host = %s"
        for row in await self._sessions.logs.database.rows(leased, [host]):
            state = (await self._sessions.read(row["id"])).state
            if state.sandbox and state.lease and describe.lease(state, state.sandbox.id, 0).checkpoint_session == seed:
                return True
        return False


def _is_about(request: Request[Any], state: Session) -> bool:
    """Its own session must not open another repository or project."""
    spec = state.started.spec
    own = {"repository": spec.repository, "project": spec.project}
    return all(getattr(request, name, value) == value for name, value in own.items())
