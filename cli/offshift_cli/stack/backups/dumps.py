"""The services' schemas, out of PostgreSQL and into it, streamed through its own programs."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from offshift_cli.deployment.roles import Session
from offshift_cli.main import CommandError
from offshift_cli.stack import BOTS, SERVICES
from offshift_cli.stack.launcher import START_SECONDS, stop_children
from offshift_cli.stack.postgres import Postgres
from offshift_cli.stack.probes import is_healthy
from offshift_cli.stack.processes import wait_for
from offshift_cli.stack.programs import find_postgres_client

SCHEMAS = [*SERVICES, *BOTS]
# See `offshift_sessions.restoring`.
_LEFT_EMPTY = "sessions.unbroken"


@contextmanager
def private_server(directory: Path) -> Iterator[str]:
    """With the launcher's lock held: the address of a server on this directory, until the block ends."""
    with ExitStack() as held:
        server = Postgres(held, directory)
        held.callback(stop_children, [server])
        server.start()
        process = server.process
        assert process
        wait_for(lambda: process.poll() is not None or is_healthy(server.probe), START_SECONDS)
        if not is_healthy(server.probe):
            raise CommandError(f"PostgreSQL could not start:\n{server.last_words()}")
        yield server.url


def major_version(session: Session) -> int:
    return session.info.server_version // 10_000


def schemas_in(session: Session) -> list[str]:
    return [name for (name,) in session.execute("SELECT nspname FROM pg_namespace WHERE nspname = ANY(%s)", [SCHEMAS])]


def dump(url: str, session: Session, target: IO[bytes]) -> None:
    """Of the moment that the session's open transaction sees."""
    [(snapshot,)] = session.execute("SELECT pg_export_snapshot()")
    options = [f"--snapshot={snapshot}", "--format=custom", "--compress=0", f"--exclude-table-data={_LEFT_EMPTY}"]
    with _running("pg_dump", url, session, *options, *(f"--schema={name}" for name in SCHEMAS)) as process:
        assert process.stdout
        shutil.copyfileobj(process.stdout, target)


def load(url: str, session: Session, source: IO[bytes], *, with_owners: bool) -> None:
    """All of it, or nothing."""
    options = ["--single-transaction", *(() if with_owners else ("--no-owner", "--no-privileges"))]
    with _running("pg_restore", url, session, *options) as process, suppress(BrokenPipeError):
        assert process.stdin
        with process.stdin:
            shutil.copyfileobj(source, process.stdin)


@contextmanager
def _running(name: str, url: str, session: Session, *options: str) -> Iterator[subprocess.Popen[bytes]]:
    # Every user of the machine can read a command line.
    address = conninfo_to_dict(url)
    environment = os.environ | ({"PGPASSWORD": str(address.pop("password"))} if "password" in address else {})
    program = find_postgres_client(name, major_version(session))
    command = [str(program), "--no-password", f"--dbname={make_conninfo('', **address)}", *options]
    with tempfile.TemporaryFile() as errors:
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=environment, cwd="/") as process:
            yield process
        if process.returncode != 0:
            errors.seek(0)
            raise CommandError(errors.read(2000).decode(errors="replace").strip() or f"{name} was stopped")
