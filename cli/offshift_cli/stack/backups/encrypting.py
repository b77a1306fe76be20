"""A backup's members under a passphrase: compressed, then sealed piece by piece, so that memory stays flat."""

import gzip
import hashlib
import io
import itertools
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from offshift_chassis.sealing import NONCE_BYTES, Seal

PIECE_BYTES = 1024 * 1024
_SEALED_BYTES = NONCE_BYTES + PIECE_BYTES + 16
_SCRYPT = {"n": 2**17, "r": 8, "p": 1, "maxmem": 2**28, "dklen": 32}


class Encryption:
    """A piece's label has its member's name and its number. Only the last is short, so none can be moved or dropped."""

    def __init__(self, passphrase: str, salt: str) -> None:
        # Keyboards differ in how they write an accent.
        typed = unicodedata.normalize("NFC", passphrase).encode()
        self._seal = Seal(hashlib.scrypt(typed, salt=bytes.fromhex(salt), **_SCRYPT).hex())

    @contextmanager
    def writing(self, member: IO[bytes], name: str) -> Iterator[IO[bytes]]:
        pieces = _Sealing(self._seal, member, name)
        with gzip.GzipFile(fileobj=pieces, mode="wb", compresslevel=1) as plain:
            yield cast(IO[bytes], plain)
        pieces.seal_one()

    def reading(self, member: IO[bytes], name: str) -> IO[bytes]:
        """Raises `InvalidTag` before anything is used, unless every piece is as it was written."""
        for _ in self._opened(member, name):
            pass
        member.seek(0)
        return cast(IO[bytes], gzip.GzipFile(fileobj=io.BufferedReader(_Joined(self._opened(member, name)))))

    def _opened(self, member: IO[bytes], name: str) -> Iterator[bytes]:
        for number in itertools.count():
            sealed = member.read(_SEALED_BYTES)
            yield self._seal.open(sealed, f"{name} {number}")
            if len(sealed) < _SEALED_BYTES:
                return


class _Sealing(io.RawIOBase):
    def __init__(self, seal: Seal, member: IO[bytes], name: str) -> None:
        self._seal, self._member, self._name = seal, member, name
        self._waiting, self._numbers = bytearray(), itertools.count()

    def write(self, data: Any) -> int:
        self._waiting += data
        while len(self._waiting) >= PIECE_BYTES:
            self.seal_one()
        return len(data)

    def seal_one(self) -> None:
        self._member.write(self._seal.close(bytes(self._waiting[:PIECE_BYTES]), f"{self._name} {next(self._numbers)}"))
        del self._waiting[:PIECE_BYTES]


class _Joined(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._piece.readinto(buffer):
            return count
        self._piece = io.BytesIO(next(self._pieces, b""))
        return self._piece.readinto(buffer)
