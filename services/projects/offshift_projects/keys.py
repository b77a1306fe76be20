"""Stored keys. The log says which exist and who set them; their values are encrypted rows beside it."""

from collections.abc import Sequence
from datetime import datetime

from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor, Database
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.sealing import Seal
from offshift_chassis.store import Change, Store
from offshift_contracts.access import KeyEvent, KeyName, KeyRemoved, KeySet
from offshift_contracts.ids import new_id
from offshift_contracts.message import Event, Model, Stamp
from offshift_contracts.problems import Refusal, Unavailable
from offshift_projects import pasted

LOG = "keys"

_SCHEMA = """
CREATE TABLE key_values (id text PRIMARY KEY, sealed bytea NOT NULL, created_at timestamptz NOT NULL DEFAULT now())
"""


class StoredKey(Model):
    name: KeyName
    host: str | None
    stored_as: str
    set_at: datetime


class KeyRing(Model):
    keys: tuple[StoredKey, ...] = ()

    def find(self, name: KeyName, hosts: Sequence[str | None] = (None,)) -> StoredKey | None:
        return next((key for host in hosts for key in self.keys if (key.name, key.host) == (name, host)), None)

    @property
    def value_ids(self) -> set[str]:
        return {key.stored_as for key in self.keys}


def evolve(ring: KeyRing, event: Event, stamp: Stamp) -> KeyRing:
    if not isinstance(event, KeyEvent):
        raise LookupError(f"{event.message_type} does not belong in the log of keys")
    keys = [key for key in ring.keys if (key.name, key.host) != (event.name, event.host)]
    if isinstance(event, KeySet):
        keys.append(StoredKey(name=event.name, host=event.host, stored_as=event.stored_as, set_at=stamp.time))
    return KeyRing(keys=tuple(keys))


def _erase_replaced_values(cursor: Cursor, changes: Sequence[Change[KeyRing]]) -> None:
    for change in changes:
        added = {event.stored_as for event in change.events if isinstance(event, KeySet)}
        replaced = (change.before.state.value_ids | added) - change.after.state.value_ids
        cursor.execute("DELETE FROM key_values WHERE id = ANY(%s::text[])", [list(replaced)])


def _checked_host(name: KeyName, host: str | None) -> str | None:
    try:
        if name == "git-token" and not host:
            raise ValueError("a git token is sent only to its own host: name it, as in `--host github.com`")
        if name not in ("git-token", "ssh-key") and host:
            raise ValueError(f"the {name} key takes no host; OFFSHIFT_{name.upper()}_BASE_URL sets its address")
        return pasted.git_host(host) if host else None
    except ValueError as error:
        raise Refusal("invalid_host", str(error)) from None


class Keys:
    def __init__(self, database: Database, store: Store[KeyRing], seal: Seal) -> None:
        self._database, self._store, self._seal = database, store, seal

    @classmethod
    async def open(cls, database: Database, bus: Bus, seal: Seal) -> "Keys":
        await database.migrate("keys", [_SCHEMA])
        logs, outbox = await Logs.open(database), Outbox(database, bus)
        store = Store(logs, outbox, bus, KeyRing(), evolve, _erase_replaced_values)
        await outbox.start()
        await store.start()
        return cls(database, store, seal)

    async def ring(self) -> KeyRing:
        return (await self._store.read(LOG)).state

    async def set(self, person: str, name: KeyName, host: str | None, value: str) -> None:
        event = KeySet(name=name, host=_checked_host(name, host), stored_as=new_id())
        try:
            value = pasted.ssh_key(value) if name == "ssh-key" else pasted.one_line_key(value)
        except ValueError as error:
            raise Refusal("invalid_key", str(error)) from None
        sealed = self._seal.close(value.encode(), _label(event))
        await self._database.rows("INSERT INTO key_values VALUES (%s, %s)", [event.stored_as, sealed])
        await self._store.execute(LOG, lambda ring, now: [event], actor=person, cause="set_key")

    async def remove(self, person: str, name: KeyName, host: str | None) -> None:
        event = KeyRemoved(name=name, host=_checked_host(name, host))
        await self._store.execute(
            LOG, lambda ring, now: [event] if ring.find(name, [event.host]) else [], actor=person, cause="remove_key"
        )

    async def value(self, name: KeyName, hosts: Sequence[str | None] = (None,)) -> str | None:
        """The key of the first of `hosts` that has one."""
        key = (await self.ring()).find(name, hosts)
        if key is None:
            return None
        rows = await self._database.rows("SELECT sealed FROM key_values WHERE id = %s", [key.stored_as])
        if not rows:
            raise Unavailable(f"the {name} key is being replaced")
        return self._seal.open(rows[0]["sealed"], _label(key)).decode()

    async def sweep(self) -> None:
        """Erase values whose replica died before it recorded them."""
        await self._database.rows(
            "DELETE FROM key_values WHERE id <> ALL(%s::text[]) AND created_at < now() - interval '1 hour'",
            [list((await self.ring()).value_ids)],
        )


def _label(key: KeySet | StoredKey) -> str:
    return f"key/{key.name}/{key.host or ''}/{key.stored_as}"
