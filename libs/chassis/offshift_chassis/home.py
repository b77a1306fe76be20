"""The state directory. This module is light, so that the command line can use it without starting slowly."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

ADMIN_TOKEN_FILE = "admin-token"


def state_directory() -> Path:
    if home := os.environ.get("OFFSHIFT_HOME"):
        return Path(home).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("offshift")


def kept_secret(name: str, generate: Callable[[], str], home: Path | None = None) -> str:
    """The secret of this name under `keys/`. The first process to ask makes it, and the others get the same."""
    path = secret_path(name, home)
    if not path.exists():
        path.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(generate())
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return read_key(path)


def read_key(path: Path) -> str:
    """People copy these files between machines. One that a failed copy left empty would be a key that all know."""
    if not (key := path.read_text(encoding="utf-8-sig").strip()):
        raise OSError(f"{path} is empty; copy it again, or restore it from a backup")
    return key


def secret_path(name: str, home: Path | None = None) -> Path:
    return (home or state_directory()) / "keys" / name


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
