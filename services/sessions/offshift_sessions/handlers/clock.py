"""What nobody asks for: deadlines that have passed, and leases that have lapsed."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime

from offshift_chassis.bus import Bus
from offshift_contracts import subjects
from offshift_contracts.hosting import ProbeSandbox
from offshift_contracts.problems import Unavailable
from offshift_sessions.core import deadlines, hosts
from offshift_sessions.core.decision import Decision
from offshift_sessions.sessions import Sessions
from offshift_sessions.settings import SessionsSettings
from offshift_sessions.views import Lapsed

TICK_SECONDS = 1


class Clock:
    def __init__(self, sessions: Sessions, bus: Bus, settings: SessionsSettings) -> None:
        self._sessions, self._bus = sessions, bus
        self._probe_seconds = max(settings.lease_seconds / 3, TICK_SECONDS)
        self._host_lost_seconds = settings.host_lost_seconds

    async def tick(self) -> None:
        await self._sessions.switch.refresh()
        if not await self._sessions.views.has_deadline_passed(now := datetime.now(UTC)):
            return
        due = await self._sessions.views.due(now)
        await asyncio.gather(*(self._decide(session, deadlines.tick, "deadline") for session in due))
        # Silence is counted in probes, so that an outage on this side of the bus is not held against a host.
        if self._bus.connection.is_up:
            for lapsed in await self._sessions.views.take_lapsed(self._probe_seconds):
                self._bus.connection.tasks.spawn(self._probe(lapsed))

    async def _probe(self, lapsed: Lapsed) -> None:
        session, sandbox = lapsed.session, lapsed.sandbox
        try:
            run = await self._bus.ask(ProbeSandbox(sandbox=sandbox), to=subjects.host(lapsed.host), patience=0)
        except Unavailable:
            if lapsed.missed_probes * self._probe_seconds >= (limit := self._host_lost_seconds):
                await self._decide(session, lambda decision: hosts.host_lost(decision, sandbox, limit), "probe")
            return
        await self._decide(session, lambda decision: hosts.probed(decision, sandbox, run.status), "probe")
        await self._sessions.views.renew(session, sandbox)

    async def _decide(self, session: str, command: Callable[[Decision], None], cause: str) -> None:
        await self._sessions.decide(session, command, actor=self._bus.name, cause=cause)
