"""Stored keys. The log says which exist and who set them; the vault holds their values."""

from collections.abc import Sequence
from datetime import datetime

from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor
from offshift_chassis.github.app import App
from offshift_chassis.home import state_directory
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.remote import Remote
from offshift_chassis.store import Change, Store
from offshift_contracts.access import GitCredential, KeyEvent, KeyName, KeyRemoved, KeySet
from offshift_contracts.ids import new_id
from offshift_contracts.message import Event, Model, Stamp
from offshift_contracts.problems import Refusal
from offshift_projects import pasted
from offshift_projects.targets import remote_of
from offshift_projects.vault import Vault, erase_values

LOG = "keys"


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
        erase_values(cursor, (change.before.state.value_ids | added) - change.after.state.value_ids)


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
    def __init__(self, logs: Logs, outbox: Outbox, bus: Bus, vault: Vault, app: App | None) -> None:
        self._app = app
        self._store, self._vault = Store(logs, outbox, bus, KeyRing(), evolve, _erase_replaced_values), vault

    async def start(self) -> None:
        await self._store.start()

    async def ring(self) -> KeyRing:
        return (await self._store.read(LOG)).state

    async def set(self, person: str, name: KeyName, host: str | None, value: str) -> None:
        event = KeySet(name=name, host=_checked_host(name, host), stored_as=new_id())
        try:
            value = pasted.ssh_key(value) if name == "ssh-key" else pasted.one_line_key(value)
        except ValueError as error:
            raise Refusal("invalid_key", str(error)) from None
        await self._vault.store({event.stored_as: (_label(event), value)})
        await self._store.execute(LOG, lambda ring, now: [event], actor=person, cause="set_key")

    async def remove(self, person: str, name: KeyName, host: str | None) -> None:
        event = KeyRemoved(name=name, host=_checked_host(name, host))
        await self._store.execute(
            LOG, lambda ring, now: [event] if ring.find(name, [event.host]) else [], actor=person, cause="remove_key"
        )

    async def value(self, name: KeyName, hosts: Sequence[str | None] = (None,)) -> str | None:
        """The key of the first of `hosts` that has one."""
        key = (await self.ring()).find(name, hosts)
        return (await self._vault.load({key.stored_as: _label(key)}))[key.stored_as] if key else None

    async def remote(self, repository: str) -> Remote:
        return Remote(repository, await self.git_credential(repository), state_directory() / "known_hosts")

    async def git_credential(self, repository: str) -> GitCredential:
        """Where the GitHub App is installed, a token that reads this one repository."""
        if self._app and (token := await self._app.clone_token(repository)):
            return GitCredential(token=token)
        remote = remote_of(repository)
        if remote and remote.scheme == "ssh":
            return GitCredential(ssh_key=await self.value("ssh-key", [*remote.key_hosts, None]))
        if remote and remote.scheme in ("https", "http"):
            return GitCredential(token=await self.value("git-token", remote.key_hosts))
        return GitCredential()


def _label(key: KeySet | StoredKey) -> str:
    return f"key/{key.name}/{key.host or ''}/{key.stored_as}"
