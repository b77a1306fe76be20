"""The backup file: a ZIP archive of a manifest, the database's dump, and files of the state directory."""

import json
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from cryptography.exceptions import InvalidTag
from pydantic import BaseModel

from offshift_chassis.home import sync_directory
from offshift_cli.main import CommandError
from offshift_cli.stack.backups.encrypting import Encryption

FORMAT = 1
MANIFEST, DUMP, STATE = "offshift-backup.json", "database.dump", "state/"
_STATE_FILE = re.compile(r"offshift\.toml|([\w-]+/)?keys/\w[^/]*")
_ZIP_HEADER_BYTES = 30
# All but the dump is read into memory, and a compressed file can claim any size.
STATE_BYTES = 64 * 1024 * 1024


class Manifest(BaseModel):
    format: int = FORMAT
    made_at: str
    postgres: int
    roles: list[str]
    """Those of `offshift provision`, which own the tables. Without any, whoever restores them owns them."""
    salt: str | None = None
    """If there is one, all else is encrypted with it and a passphrase."""


def is_backup(path: Path) -> bool:
    """By its start, which even one that is cut short has."""
    with path.open("rb") as file:
        return file.read(_ZIP_HEADER_BYTES + len(MANIFEST)).endswith(MANIFEST.encode())


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that has its name only once all of it is on the disk."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_directory(path.parent)


@contextmanager
def writing(path: Path, manifest: Manifest, files: dict[str, bytes], passphrase: str | None) -> Iterator[IO[bytes]]:
    """Gives the stream that takes the dump."""
    salt = os.urandom(16).hex()
    encryption = Encryption(passphrase, salt) if passphrase else None
    compression = ZIP_STORED if encryption else ZIP_DEFLATED

    def target(member: IO[bytes], name: str) -> AbstractContextManager[IO[bytes]]:
        return encryption.writing(member, name) if encryption else nullcontext(member)

    with written_whole(path) as file, ZipFile(file, "w", compression, compresslevel=1) as archive:
        archive.writestr(MANIFEST, manifest.model_copy(update={"salt": encryption and salt}).model_dump_json())
        for name, content in files.items():
            with archive.open(STATE + name, "w") as member, target(member, STATE + name) as state_file:
                state_file.write(content)
        with archive.open(DUMP, "w", force_zip64=True) as member, target(member, DUMP) as dump:
            yield dump


@contextmanager
def reading(path: Path, ask_passphrase: Callable[[], str]) -> Iterator[tuple[Manifest, dict[str, bytes], IO[bytes]]]:
    """The manifest, the state directory's files and the dump, once every checksum has been found right."""
    if not is_backup(path):
        raise CommandError(f"{path} is not a file that `offshift backup` wrote")
    with path.open("rb") as file:
        try:
            archive = ZipFile(file)
        except (BadZipFile, ValueError, NotImplementedError):
            raise CommandError(f"{path} is cut short, or its end is damaged; copy it again") from None
        try:
            manifest, names = _checked(archive, path)
            encryption = Encryption(ask_passphrase(), manifest.salt) if manifest.salt else None
            files = {name: _member(archive, STATE + name, encryption).read() for name in names}
            dump = _member(archive, DUMP, encryption)
        except InvalidTag:
            raise CommandError(f"the passphrase does not open {path}, or the file was changed") from None
        except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise CommandError(f"{path} is damaged: {error}") from None
        with dump:
            yield manifest, files, dump


def _member(archive: ZipFile, name: str, encryption: Encryption | None) -> IO[bytes]:
    return encryption.reading(archive.open(name), name) if encryption else archive.open(name)


def _checked(archive: ZipFile, path: Path) -> tuple[Manifest, list[str]]:
    for member in archive.infolist():
        # A damaged length of a comment would hide the members after it.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or member.comment or member.header_offset < 0:
            raise ValueError(f"no backup lists {member.filename!r:.100} in this way")
    if sum(member.file_size for member in archive.infolist() if member.filename != DUMP) > STATE_BYTES:
        raise ValueError(f"its keys and settings have more than {STATE_BYTES:,} bytes")
    described = json.loads(archive.read(MANIFEST))
    if described["format"] > FORMAT:
        raise CommandError(f"{path} has format {described['format']}, from a newer offshift; upgrade this one")
    if spoiled := archive.testzip():
        raise ValueError(f"{spoiled} does not match its checksum")
    names = [name.removeprefix(STATE) for name in archive.namelist() if name not in (MANIFEST, DUMP)]
    if strange := [name for name in names if not _STATE_FILE.fullmatch(name)]:
        raise ValueError(f"no backup holds a file {strange[0]!r}")
    return Manifest.model_validate(described), names
