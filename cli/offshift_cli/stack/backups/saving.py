"""Making a backup: the database at one moment, and the keys that opened it then."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from offshift_chassis.home import state_directory
from offshift_chassis.settings_file import SETTINGS_FILE
from offshift_cli.deployment.roles import OWNER, Session, role_of, sealed_root, session_at
from offshift_cli.main import CommandError
from offshift_cli.stack.backups import archive, dumps
from offshift_cli.stack.ownership import end_leftovers, lock_file, try_lock
from offshift_cli.stack.plan import read_settings
from offshift_cli.stack.postgres import postgres_directory
from offshift_cli.stack.record import running_stack
from offshift_projects.vault import WrongMasterKey, check_master_key


def save(path: Path, passphrase: str | None) -> None:
    with _database_url() as url, session_at(url) as session:
        if "projects" not in dumps.schemas_in(session):
            raise CommandError("the database holds nothing of offshift's; check OFFSHIFT_DATABASE_URL")
        files = _fix_the_moment(session)
        _check_keys(session, files)
        manifest = archive.Manifest(
            made_at=datetime.now(UTC).isoformat(timespec="seconds"),
            postgres=dumps.major_version(session),
            roles=_provisioned_roles(session) if any(name.startswith("provision/") for name in files) else [],
        )
        with archive.writing(path, manifest, files, passphrase) as target:
            dumps.dump(url, session, target)


@contextmanager
def _database_url() -> Iterator[str]:
    """That of the running stack, or of the settings, or of the private server, which is started for the while."""
    while not ((record := running_stack()) and record["ready"]):
        if not record and (url := read_settings().get("database_url")):
            yield url
            return
        if not (record or (postgres_directory() / "data").exists()):
            raise CommandError(f"{state_directory()} holds no database; check OFFSHIFT_HOME and OFFSHIFT_DATABASE_URL")
        with lock_file() as lock:
            if try_lock(lock):
                end_leftovers()
                with dumps.private_server(postgres_directory()) as url:
                    yield url
                return
        time.sleep(0.05)
    yield record["database_url"]


def _fix_the_moment(session: Session) -> dict[str, bytes]:
    """Open a transaction, and return the files as they were when it began.

    A rotation writes its key before it changes the database, and drops the old one after. So keys that are the same
    before and after a moment open the database of that moment.
    """
    session.execute("SET idle_in_transaction_session_timeout = 0")
    while True:
        session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        with suppress(FileNotFoundError):
            files = _state_files()
            session.execute("SELECT")
            if files == _state_files():
                return files
        session.execute("ROLLBACK")


def _state_files() -> dict[str, bytes]:
    """A directory that `offshift provision` made has a `keys/` for each of its members."""
    home = state_directory()
    holders = [home, *home.iterdir()] if (home / "provision").exists() else [home]
    # Listed, not globbed, so that a directory that may not be read is an error.
    paths = [path for holder in holders if (holder / "keys").is_dir() for path in (holder / "keys").iterdir()]
    paths = [path for path in (*paths, home / SETTINGS_FILE) if path.is_file() and not path.name.startswith(".")]
    return {str(path.relative_to(home)): path.read_bytes() for path in paths}


def _check_keys(session: Session, files: dict[str, bytes]) -> None:
    if (root := sealed_root(session)) is None:
        raise CommandError("there is nothing to back up before the projects service has first started")
    keys = {name.removeprefix("projects/").removeprefix("keys/"): content for name, content in files.items()}
    try:
        check_master_key(root, keys)
    except WrongMasterKey as error:
        raise CommandError(f"no backup was made, since it could not be read: {error}") from None


def _provisioned_roles(session: Session) -> list[str]:
    possible = [OWNER, *map(role_of, dumps.SCHEMAS)]
    return [name for (name,) in session.execute("SELECT rolname FROM pg_roles WHERE rolname = ANY(%s)", [possible])]
