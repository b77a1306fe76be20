"""The private PostgreSQL server. It has no port, only a socket in a directory that nobody else may enter.

Its directory is always named by an open descriptor, `/proc/<pid>/fd/<n>`. That path is short enough for a socket
however deep the state directory is, and an unprivileged server can use it below a home that it may not enter.
"""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from offshift_chassis.home import state_directory, sync_directory
from offshift_cli.main import CommandError
from offshift_cli.stack.child import Child
from offshift_cli.stack.processes import birth_of, end
from offshift_cli.stack.programs import find_postgres

SOCKET = ".s.PGSQL.5432"
SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "unix_socket_permissions": "0700",
    "fsync": "on",
    "shared_buffers": "32MB",
    # Memory outside the state directory would leak whenever the server is killed.
    "dynamic_shared_memory_type": "mmap",
    "max_logical_replication_workers": "0",
    "max_wal_size": "256MB",
    "min_wal_size": "32MB",
    "jit": "off",
    # A failed statement's text or detail may hold what a user wrote.
    "log_error_verbosity": "terse",
    "log_min_error_statement": "panic",
}


def postgres_directory() -> Path:
    return state_directory() / "postgres"


def postgres_account() -> pwd.struct_passwd | None:
    """Whom root runs the server as. An ordinary user runs it as themselves."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        raise CommandError("PostgreSQL needs an account other than root: useradd --system postgres") from None


def postgres_programs() -> Path:
    version = postgres_directory() / "data" / "PG_VERSION"
    return find_postgres(version.read_text().strip() if version.exists() else None)


def end_postgres_processes(directory: Path) -> None:
    """Kill what is left of a killed server. Its workers leave its process group, but stay in its directory."""
    directory = directory.resolve()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_postgres = (process / "comm").read_bytes() == b"postgres\n"
            if is_postgres and (process / "cwd").readlink().parent == directory:
                end(int(process.name), birth_of(int(process.name)), signal.SIGKILL, 5)


class Postgres(Child):
    stop_signal = signal.SIGINT  # Its fast shutdown, which does not wait for clients.

    def __init__(self, held: ExitStack, directory: Path | None = None) -> None:
        self._programs, self._account = postgres_programs(), postgres_account()
        self._directory = directory or postgres_directory()
        self._directory.mkdir(mode=0o700, exist_ok=True)
        if self._account:
            os.chown(self._directory, self._account.pw_uid, self._account.pw_gid)
        self._descriptor = os.open(self._directory, os.O_PATH)
        held.callback(os.close, self._descriptor)
        self._inside = f"/proc/self/fd/{self._descriptor}"
        outside = f"/proc/{os.getpid()}/fd/{self._descriptor}"
        self.url = f"postgresql://offshift@/postgres?host={outside}&port=5432"
        settings = SETTINGS | {"unix_socket_directories": self._inside}
        command = [f"{self._programs}/postgres", "-D", f"{self._inside}/data"]
        command += [f"--{name}={value}" for name, value in settings.items()]
        super().__init__("postgres", command, f"postgres://{outside}/{SOCKET}", {"LC_ALL": "C"})

    def start(self) -> None:
        self.clean_up()
        if not (self._directory / "data").exists():
            self._create()
        super().start()

    def spawn(self, command: Sequence[str | Path], **options: Any) -> subprocess.Popen[bytes]:
        if self._account:
            options |= {"user": self._account.pw_uid, "group": self._account.pw_gid, "extra_groups": []}
        return super().spawn(command, pass_fds=[self._descriptor], **options)

    def clean_up(self) -> None:
        end_postgres_processes(self._directory)
        # The server would believe these if the id in them has since been given to another process.
        for lock in ("data/postmaster.pid", f"{SOCKET}.lock"):
            (self._directory / lock).unlink(missing_ok=True)

    def _create(self) -> None:
        """Make the database under another name, so that an interrupted attempt is never mistaken for one."""
        for abandoned in self._directory.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = self._directory / f"draft-{os.getpid()}"
        options = ["--username=offshift", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C"]
        if self.spawn([self._programs / "initdb", *options, f"--pgdata={self._inside}/{draft.name}"]).wait() != 0:
            raise CommandError(f"PostgreSQL could not create its database:\n{self.last_words()}")
        draft.rename(self._directory / "data")
        sync_directory(self._directory)
