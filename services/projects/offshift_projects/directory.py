"""The log of people and projects. It is one log, so that a decision sees all of it as of one moment."""

from collections.abc import Callable, Sequence

from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.store import Change, Store
from offshift_contracts.message import Done, Event
from offshift_contracts.people import DIRECTORY_LOG, DirectoryChange
from offshift_contracts.projects import SecretSet
from offshift_projects import rights
from offshift_projects.state import Directory, User, evolve
from offshift_projects.vault import erase_values


def _erase_replaced_secrets(cursor: Cursor, changes: Sequence[Change[Directory]]) -> None:
    for change in changes:
        added = {event.stored_as for event in change.events if isinstance(event, SecretSet) and event.stored_as}
        erase_values(cursor, (change.before.state.value_ids | added) - change.after.state.value_ids)


class DirectoryLog:
    def __init__(self, logs: Logs, outbox: Outbox, bus: Bus) -> None:
        self._store = Store(logs, outbox, bus, Directory(), evolve, _erase_replaced_secrets)

    async def start(self) -> None:
        await self._store.start()

    async def forget(self) -> None:
        """Drop the snapshots, which are in one table for all of the service's logs."""
        await self._store.forget()

    async def read(self) -> Directory:
        """Current on every replica, for one indexed query that all who are waiting share."""
        return (await self._store.read(DIRECTORY_LOG)).state

    async def change(self, request: DirectoryChange, decide: Callable[[Directory, User], Sequence[Event]]) -> Done:
        """`decide` is given the person who asks, and checks their rights. A repeated request changes nothing."""
        cause = f"{request.message_name}:{request.request}"
        await self._store.execute(
            DIRECTORY_LOG,
            lambda state, now: () if cause in state.causes else decide(state, rights.asker(state, request.person)),
            actor=request.person,
            cause=cause,
        )
        return Done()
