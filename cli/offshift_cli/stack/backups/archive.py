"""The backup file: a ZIP archive of a manifest, the database's dump, and files of the state directory."""

import json
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel

from offshift_chassis.home import sync_directory
from offshift_cli.main import CommandError

FORMAT = 1
MANIFEST, DUMP, STATE = "offshift-backup.json", "database.dump", "state/"
_STATE_FILE = re.compile(r"offshift\.toml|([\w-]+/)?keys/\w[^/]*")
_ZIP_HEADER_BYTES = 30


class Manifest(BaseModel):
    format: int = FORMAT
    made_at: str
    postgres: int
    roles: list[str]
    """Those of `offshift provision`, which own the tables. Without any, whoever restores them owns them."""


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
def writing(path: Path, manifest: Manifest, files: dict[str, bytes]) -> Iterator[IO[bytes]]:
    """Gives the stream that takes the dump."""
    with written_whole(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, manifest.model_dump_json())
        for name, content in files.items():
            archive.writestr(STATE + name, content)
        with archive.open(DUMP, "w", force_zip64=True) as dump:
            yield dump


@contextmanager
def reading(path: Path) -> Iterator[tuple[Manifest, dict[str, bytes], IO[bytes]]]:
    """The manifest, the state directory's files and the dump, once every checksum has been found right."""
    if not is_backup(path):
        raise CommandError(f"{path} is not a file that `offshift backup` wrote")
    with path.open("rb") as file:
        try:
            archive = ZipFile(file)
        except (BadZipFile, ValueError, NotImplementedError):
            raise CommandError(f"{path} is cut short, or its end is damaged; copy it again") from None
        try:
            manifest, files = _checked(archive, path)
            dump = archive.open(DUMP)
        except (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError) as error:
            raise CommandError(f"{path} is damaged: {error}") from None
        with dump:
            yield manifest, files, dump


def _checked(archive: ZipFile, path: Path) -> tuple[Manifest, dict[str, bytes]]:
    described = json.loads(archive.read(MANIFEST))
    if described["format"] > FORMAT:
        raise CommandError(f"{path} has format {described['format']}, from a newer offshift; upgrade this one")
    if spoiled := archive.testzip():
        raise ValueError(f"{spoiled} does not match its checksum")
    names = [name.removeprefix(STATE) for name in archive.namelist() if name not in (MANIFEST, DUMP)]
    if strange := [name for name in names if not _STATE_FILE.fullmatch(name)]:
        raise ValueError(f"no backup holds a file {strange[0]!r}")
    return Manifest.model_validate(described), {name: archive.read(STATE + name) for name in names}
