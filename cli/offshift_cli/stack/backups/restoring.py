"""Restoring a backup. The database comes last and at one stroke, so a restore that was killed can be run again."""

import asyncio
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import nats
from nats.js.errors import NotFoundError

from offshift_chassis.home import state_directory, sync_directory
from offshift_chassis.settings_file import SETTINGS_FILE, parse_settings
from offshift_cli.deployment.roles import roles_for_restoring, session_at
from offshift_cli.main import CommandError
from offshift_cli.stack.backups import archive, dumps
from offshift_cli.stack.ownership import lock_file, try_lock
from offshift_cli.stack.plan import read_settings
from offshift_cli.stack.postgres import end_postgres_processes, postgres_directory
from offshift_contracts.subjects import EVENT_STREAM

SETTINGS_ASIDE = f"{SETTINGS_FILE}.restored"


def restore_from(path: Path, ask_passphrase: Callable[[], str]) -> tuple[archive.Manifest, list[str]]:
    """The backup's manifest, and the names of the files that it gave the state directory."""
    settings = read_settings()
    with archive.reading(path, ask_passphrase) as (manifest, files, dump), lock_file() as lock:
        if not try_lock(lock):
            raise _in_the_way(f"a stack is running on {state_directory()}")
        _set_settings_aside(files)
        _refuse_existing_files(files)
        if nats_url := settings.get("nats_url"):
            asyncio.run(_refuse_existing_stream(nats_url))
        if manifest.roles and not settings.get("database_url"):
            raise CommandError(f"{path} is of a provisioned deployment; set OFFSHIFT_DATABASE_URL as for `provision`")
        with _written(files), _empty_database(settings.get("database_url")) as url, session_at(url) as session:
            if (version := dumps.major_version(session)) < manifest.postgres:
                raise CommandError(f"{path} needs PostgreSQL {manifest.postgres} or later, and this is {version}")
            if schemas := dumps.schemas_in(session):
                raise _in_the_way(f"the database already has the schema {min(schemas)}")
            with roles_for_restoring(session, manifest.roles):
                dumps.load(url, session, dump, with_owners=bool(manifest.roles))
    return manifest, list(files)


def _in_the_way(what: str) -> CommandError:
    return CommandError(f"{what}, and a restore overwrites nothing; move that away, or restore to another place")


def _set_settings_aside(files: dict[str, bytes]) -> None:
    """They must not replace newer ones, nor lead the restored stack to the servers of the old."""
    if (content := files.get(SETTINGS_FILE)) is None:
        return
    with suppress(ValueError):
        if not (parse_settings(content).keys() & {"database_url", "nats_url"} or _differs(SETTINGS_FILE, content)):
            return
    files[SETTINGS_ASIDE] = files.pop(SETTINGS_FILE)


def _differs(name: str, content: bytes) -> bool:
    path = state_directory() / name
    return path.exists() and path.read_bytes() != content


def _refuse_existing_files(files: dict[str, bytes]) -> None:
    home = state_directory()
    found = [name for name in ("postgres", "nats", "sandboxes/live") if any((home / name).glob("*"))]
    if found := found + [name for name, content in files.items() if _differs(name, content)]:
        raise _in_the_way(f"{home / found[0]} exists")


async def _refuse_existing_stream(url: str) -> None:
    """It would hold events from after the backup, and count as handled what the restored services have yet to do."""

    async def ignore(error: Exception) -> None:
        pass

    try:
        options = {"max_reconnect_attempts": 1, "reconnect_time_wait": 0}
        async with await nats.connect(url.split(","), error_cb=ignore, **options) as connection:
            await connection.jetstream().stream_info(EVENT_STREAM)
    except NotFoundError:
        return
    except (nats.errors.Error, OSError) as error:
        raise CommandError(f"cannot see whether the server of OFFSHIFT_NATS_URL is empty: {error}") from None
    raise _in_the_way(f"NATS already has the stream {EVENT_STREAM}")


@contextmanager
def _written(files: dict[str, bytes]) -> Iterator[None]:
    """They are taken away again if the block fails."""
    with ExitStack() as undo:
        for name, content in files.items():
            if not (path := state_directory() / name).exists():
                for directory in (path.parent.parent, path.parent):
                    if not directory.exists():
                        directory.mkdir(mode=0o700)
                        undo.callback(directory.rmdir)
                with archive.written_whole(path) as file:
                    file.write(content)
                undo.callback(path.unlink)
        sync_directory(state_directory())
        yield
        undo.pop_all()


@contextmanager
def _empty_database(url: str | None) -> Iterator[str]:
    """The operator's, or a private one that gets its name only when the block has ended well."""
    if url:
        yield url
        return
    draft = state_directory() / "postgres-restoring"
    end_postgres_processes(draft)
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with dumps.private_server(draft) as url:
            yield url
        draft.rename(postgres_directory())
        sync_directory(state_directory())
    finally:
        shutil.rmtree(draft, ignore_errors=True)
