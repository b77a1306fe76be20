"""What is encrypted with the master key, which is in a file: stored values, and the root of the sessions' keys."""

import hmac
import os
import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from psycopg.sql import SQL, Identifier

from offshift_chassis.database import Cursor, Database
from offshift_chassis.home import kept_secret, read_key, secret_path, sync_directory
from offshift_chassis.sealing import Seal
from offshift_chassis.tasks import when_available
from offshift_contracts.problems import Unavailable

MASTER_KEY_FILE = "master-key"
# A rotation's new key, from before the database changes until after.
NEXT_KEY_FILE = "master-key.next"

_SCHEMA = """
CREATE TABLE session_root (one boolean PRIMARY KEY DEFAULT true CHECK (one), sealed bytea NOT NULL);
CREATE TABLE stored_values (
    id text PRIMARY KEY, label text NOT NULL, sealed bytea NOT NULL, created_at timestamptz NOT NULL DEFAULT now()
)
"""
_ROOT_LABEL = "session-root"
# Each has the columns `label` and `sealed`.
_SEALED_TABLES = ("stored_values", "held_secrets", "test_accounts")


class WrongMasterKey(ValueError):
    def __init__(self) -> None:
        super().__init__(
            f"{secret_path(MASTER_KEY_FILE)} is not the key that this database's secrets are encrypted with;"
            " copy that file from the replica that made or last rotated it, or restore it from a backup"
        )


def erase_values(cursor: Cursor, ids: Collection[str]) -> None:
    if ids:
        cursor.execute("DELETE FROM stored_values WHERE id = ANY(%s::text[])", [list(ids)])


def check_master_key(sealed_root: bytes, keys: Mapping[str, bytes]) -> None:
    """Whether these files of `keys/` open the database that has this root."""
    for name in (NEXT_KEY_FILE, MASTER_KEY_FILE):
        with suppress(InvalidTag, KeyError, ValueError):
            Seal(keys[name].decode("utf-8-sig").strip()).open(sealed_root, _ROOT_LABEL)
            return
    raise WrongMasterKey


class Vault:
    def __init__(self, database: Database, seal: Seal) -> None:
        self._database, self._seal, self._root = database, seal, b""

    @classmethod
    async def open(cls, database: Database) -> "Vault":
        """The root is stored, not derived, so that changing the master key need not re-encrypt every checkpoint."""
        vault = cls(database, Seal(kept_secret(MASTER_KEY_FILE, _new_key)))
        await database.migrate("vault", [_SCHEMA])

        def find_root(cursor: Cursor) -> bytes:
            fresh = vault._seal.close(os.urandom(32), _ROOT_LABEL)
            cursor.execute("INSERT INTO session_root (sealed) VALUES (%s) ON CONFLICT DO NOTHING", [fresh])
            return _finish_rotation(cursor)

        vault._root = await when_available(lambda: database.transact(find_root))
        vault._seal = Seal(kept_secret(MASTER_KEY_FILE, _new_key))
        return vault

    def session_key(self, session: str) -> str:
        return hmac.digest(self._root, f"checkpoints/{session}".encode(), "sha256").hex()

    def seal_for(self, cursor: Cursor) -> Seal:
        """The key to write with. No rotation begins until this transaction ends."""
        [row] = cursor.execute("SELECT sealed FROM session_root FOR SHARE").fetchall()
        return self._opened(row["sealed"], _ROOT_LABEL)[0]

    def unseal(self, sealed: bytes, label: str) -> str:
        return self._opened(sealed, label)[1].decode()

    async def store(self, values: Mapping[str, tuple[str, str]]) -> None:
        """Keep each label and value under its id."""

        def insert(cursor: Cursor) -> None:
            seal = self.seal_for(cursor)
            rows = [(key, label, seal.close(value.encode(), label)) for key, (label, value) in values.items()]
            cursor.executemany("INSERT INTO stored_values VALUES (%s, %s, %s)", rows)

        if values:
            await self._database.transact(insert)

    async def load(self, labels: Mapping[str, str]) -> dict[str, str]:
        """The value of each id, given the label that it must have been stored with."""
        if not labels:
            return {}
        rows = await self._database.rows(
            "SELECT id, sealed FROM stored_values WHERE id = ANY(%s::text[])", [list(labels)]
        )
        if len(rows) < len(labels):
            raise Unavailable("a key or secret is being replaced")
        return {row["id"]: self.unseal(row["sealed"], labels[row["id"]]) for row in rows}

    async def sweep(self, in_use: Collection[str]) -> None:
        """Erase values that were stored and then not recorded."""
        await self._database.rows(
            "DELETE FROM stored_values WHERE id <> ALL(%s::text[]) AND created_at < now() - interval '1 hour'",
            [list(in_use)],
        )

    async def rotate(self) -> None:
        """Encrypt everything with a new master key. Whenever this dies, one of the two files opens the database."""

        def encrypt_again(cursor: Cursor) -> None:
            root = _finish_rotation(cursor)
            seal = Seal(kept_secret(NEXT_KEY_FILE, _new_key))
            sync_directory(secret_path(NEXT_KEY_FILE).parent)
            cursor.execute("UPDATE session_root SET sealed = %s", [seal.close(root, _ROOT_LABEL)])
            for table in map(Identifier, _SEALED_TABLES):
                rows = cursor.execute(
                    SQL("SELECT ctid::text, label, sealed FROM {} FOR UPDATE").format(table)
                ).fetchall()
                cursor.executemany(
                    SQL("UPDATE {} SET sealed = %s WHERE ctid = %s::tid").format(table),
                    [
                        (seal.close(self._opened(row["sealed"], row["label"])[1], row["label"]), row["ctid"])
                        for row in rows
                    ],
                )

        await self._database.transact(encrypt_again)
        await self._database.transact(_finish_rotation)

    def _opened(self, sealed: bytes, label: str) -> tuple[Seal, bytes]:
        """Another replica may have rotated the key since this one read it."""
        seal = self._seal
        with suppress(InvalidTag):
            return seal, seal.open(sealed, label)
        # In the order that the rotation's rename cannot slip through.
        for name in (NEXT_KEY_FILE, MASTER_KEY_FILE):
            with suppress(InvalidTag, FileNotFoundError):
                seal = _seal_in(name)
                plain, self._seal = seal.open(sealed, label), seal
                return seal, plain
        raise Unavailable(str(WrongMasterKey()))


def _finish_rotation(cursor: Cursor) -> bytes:
    """Lock the root and return it, having put the key that opens it in the master key's file."""
    [row] = cursor.execute("SELECT sealed FROM session_root FOR UPDATE").fetchall()
    with suppress(InvalidTag, FileNotFoundError):
        _seal_in(NEXT_KEY_FILE).open(row["sealed"], _ROOT_LABEL)
        secret_path(NEXT_KEY_FILE).replace(secret_path(MASTER_KEY_FILE))
    try:
        return _seal_in(MASTER_KEY_FILE).open(row["sealed"], _ROOT_LABEL)
    except InvalidTag:
        raise WrongMasterKey from None


def _seal_in(name: str) -> Seal:
    return Seal(read_key(secret_path(name)))


def _new_key() -> str:
    return secrets.token_hex(32)
