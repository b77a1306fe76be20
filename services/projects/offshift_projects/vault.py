"""The two keys that the others hang from: the master key, in a file, and the root of the sessions' keys."""

import hmac
import os
import secrets

from cryptography.exceptions import InvalidTag

from offshift_chassis.database import Database
from offshift_chassis.home import kept_secret, secret_path
from offshift_chassis.sealing import Seal
from offshift_chassis.tasks import when_available

MASTER_KEY_FILE = "master-key"

_SCHEMA = "CREATE TABLE session_root (one boolean PRIMARY KEY DEFAULT true CHECK (one), sealed bytea NOT NULL)"
_ROOT_LABEL = "session-root"


class WrongMasterKey(ValueError):
    def __init__(self) -> None:
        super().__init__(
            f"{secret_path(MASTER_KEY_FILE)} is not the key that this database's secrets are encrypted with;"
            " copy that file from the first replica, or restore it from a backup"
        )


class Vault:
    def __init__(self, seal: Seal, root: bytes) -> None:
        self.seal, self._root = seal, root

    @classmethod
    async def open(cls, database: Database) -> "Vault":
        """The root is stored, not derived, so that changing the master key need not re-encrypt every checkpoint."""
        seal = Seal(kept_secret(MASTER_KEY_FILE, lambda: secrets.token_hex(32)))
        await database.migrate("vault", [_SCHEMA])
        [row] = await when_available(
            lambda: database.rows(
                "INSERT INTO session_root (sealed) VALUES (%s)"
                " ON CONFLICT (one) DO UPDATE SET sealed = session_root.sealed RETURNING sealed",
                [seal.close(os.urandom(32), _ROOT_LABEL)],
            )
        )
        try:
            return cls(seal, seal.open(row["sealed"], _ROOT_LABEL))
        except InvalidTag:
            raise WrongMasterKey from None

    def session_key(self, session: str) -> str:
        return hmac.digest(self._root, f"checkpoints/{session}".encode(), "sha256").hex()
