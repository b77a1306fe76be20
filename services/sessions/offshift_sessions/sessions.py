"""The sessions' logs, and what is kept in step with them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.store import Change, Head, Store
from offshift_chassis.tasks import when_available
from offshift_contracts import subjects
from offshift_contracts.hosting import WakeSandbox
from offshift_contracts.message import Event
from offshift_sessions import metrics
from offshift_sessions.checkpoints import Checkpoints
from offshift_sessions.core.decision import Decision, Policy
from offshift_sessions.core.describe import host_must_hear
from offshift_sessions.core.evolve import evolve
from offshift_sessions.core.state import Session
from offshift_sessions.execution import ExecutionSwitch
from offshift_sessions.views import Views

ROWS_AT_ONCE = 200


class Sessions:
    def __init__(
        self, logs: Logs, outbox: Outbox, bus: Bus, views: Views, switch: ExecutionSwitch, policy: Policy
    ) -> None:
        self.logs, self.views, self.switch = logs, views, switch
        self._bus, self._policy = bus, policy
        self._store = Store(logs, outbox, bus, Session(), evolve, self._project, self._committed)
        # Erasing a long log takes a while, so it has commits of its own, as another replica would.
        self._erasing = Store(logs, outbox, bus, Session(), evolve, self._project, self._committed)

    async def start(self) -> None:
        await self._store.start()
        await self._erasing.start()
        await self.views.create()

    async def decide(
        self, session: str, command: Callable[[Decision], None], *, actor: str, cause: str
    ) -> Head[Session]:
        def events(state: Session, now: datetime) -> Sequence[Event]:
            decision = Decision(state, replace(self._policy, disabled=self.switch.why_disabled), now)
            command(decision)
            decision.advance()
            return decision.events

        return await self._store.execute(session, events, actor=actor, cause=cause)

    async def read(self, session: str) -> Head[Session]:
        """Raises the refusal for a session that does not exist."""
        head = await self._store.read(session)
        head.state.existing()
        return head

    async def erase(
        self, session: str, events: Callable[[Session], Sequence[Event]], *, actor: str, cause: str
    ) -> None:
        await self._erasing.execute(session, lambda state, now: events(state), actor=actor, cause=cause)
        await self._store.read(session)

    async def state_at(self, session: str, position: int) -> Session:
        return await self.logs.database.transact(lambda cursor: self._store.state_at(cursor, session, position))

    async def rebuild_views(self) -> None:
        """In place: lists, quotas and deadlines need every row meanwhile, and after a crash."""
        await self._store.forget()
        await self.views.drop_strays()
        await self._replay_rows(only_missing=False)

    async def fill_views(self) -> None:
        """The search for missing rows reads every session, so a start waits for it only if the table was lost."""
        if await self.views.needs_filling():
            await self._replay_rows(only_missing=True)
            await self.views.filled()
        else:
            self._bus.connection.tasks.spawn(when_available(lambda: self._replay_rows(only_missing=True)))

    async def _replay_rows(self, *, only_missing: bool) -> None:
        logged = await self.views.logged(only_missing=only_missing)
        for start in range(0, len(logged), ROWS_AT_ONCE):
            await self._write_rows(logged[start : start + ROWS_AT_ONCE])

    async def _write_rows(self, sessions: Sequence[str]) -> None:
        heads = await self.logs.database.call(lambda: [self._store.replay(session) for session in sessions])
        await self.logs.database.transact(lambda cursor: self.views.write(cursor, heads))

    def _project(self, cursor: Cursor, changes: Sequence[Change[Session]]) -> None:
        self.views.write(cursor, [change.after for change in changes])
        for change in changes:
            checkpoint = change.after.state.checkpoint
            if checkpoint != change.before.state.checkpoint or change.after.state.is_erased:
                Checkpoints.keep_only(cursor, change.log, checkpoint)

    def _committed(self, change: Change[Session]) -> None:
        metrics.count(change)
        before = change.before.state
        if before.sandbox and before.lease and host_must_hear(before, change.after.state):
            wake = WakeSandbox(sandbox=before.sandbox.id)
            self._bus.connection.tasks.spawn(self._bus.tell(wake, to=subjects.host(before.lease.host)))
