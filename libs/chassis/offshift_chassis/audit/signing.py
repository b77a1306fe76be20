"""Ed25519 signatures over a log's head and over an export's index, with a key that the database does not hold."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, StringConstraints

from offshift_chassis.home import kept_secret, secret_path
from offshift_chassis.settings import Settings

KEY_FILE = "audit-key"


class AuditSettings(Settings):
    audit_key: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^([0-9a-fA-F]{64})?$")] = Field(
        default="", repr=False, description="The key that signs logs, as 64 hex digits; by default `keys/audit-key`."
    )


def head_statement(service: str, log: str, position: int, last_hash: bytes, unsigned: int) -> bytes:
    """`unsigned` counts the first records, which were there before anything signed for them."""
    return b"offshift head 1\n%b\n%b\n%d\n%b\n%d" % (service.encode(), log.encode(), position, last_hash, unsigned)


def index_statement(index: bytes) -> bytes:
    return b"offshift export 1\n" + index


class Trust:
    def __init__(self, public_keys: Iterable[str]) -> None:
        self._keys = [Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)) for key in public_keys]

    def accepts(self, statement: bytes, signature: str) -> bool:
        for key in self._keys:
            with suppress(InvalidSignature, ValueError):
                key.verify(bytes.fromhex(signature), statement)
                return True
        return False


class Signer:
    def __init__(self, private_key: str) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(private_key))
        self.public_key = self._key.public_key().public_bytes_raw().hex()
        self.trust = Trust([self.public_key])

    @classmethod
    def kept(cls) -> Self:
        """This installation's, made on first use."""
        return cls(AuditSettings().audit_key or kept_secret(KEY_FILE, lambda: secrets.token_hex(32)))

    @classmethod
    def found(cls) -> Self | None:
        return cls.kept() if AuditSettings().audit_key or secret_path(KEY_FILE).exists() else None

    def sign(self, statement: bytes) -> str:
        return self._key.sign(statement).hex()
