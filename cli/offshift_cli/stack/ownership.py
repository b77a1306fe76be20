"""One launcher to a state directory, and taking over from one that was killed."""

import fcntl
import os
import signal
import stat
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from offshift_chassis.home import state_directory
from offshift_cli.main import CommandError
from offshift_cli.stack.child import log_directory
from offshift_cli.stack.plan import python_module
from offshift_cli.stack.postgres import end_postgres_processes, postgres_directory
from offshift_cli.stack.processes import end
from offshift_cli.stack.record import read_record, record_path, run_directory, running_stack

STOP_SECONDS = 10


def unusable_state_directory(error: OSError) -> CommandError:
    return CommandError(f"cannot use the state directory {state_directory()}: {error.strerror}")


@contextmanager
def lock_file() -> Iterator[IO[bytes]]:
    home = state_directory()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = home.stat()
        if found.st_uid != os.geteuid() or found.st_mode & stat.S_ISVTX:
            raise CommandError(f"{home} is shared or another user's; set OFFSHIFT_HOME to a directory of your own")
        home.chmod(0o700)
        for directory in (run_directory(), log_directory()):
            directory.mkdir(exist_ok=True)
        lock = (run_directory() / "lock").open("ab")
    except OSError as error:
        raise unusable_state_directory(error) from None
    with lock:
        yield lock


def try_lock(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def end_leftovers() -> None:
    """With the lock held. A killed launcher's children are told to stop, but may be slow or frozen."""
    if record := read_record():
        for process in record["processes"]:
            if process["pid"]:
                end(process["pid"], process["birth"], process["stop_signal"], STOP_SECONDS)
        end_postgres_processes(postgres_directory())
    record_path().unlink(missing_ok=True)


def end_sandboxes() -> None:
    """Sandboxes outlive the services on purpose, so they are ended apart."""
    environment = os.environ | {"OFFSHIFT_HOME": str(state_directory())}
    command = python_module("offshift_sandboxes.shutdown")
    ended = subprocess.run(command, env=environment, cwd="/", capture_output=True, start_new_session=True)
    if ended.returncode != 0:
        raise CommandError(f"sandboxes may still be running:\n{ended.stderr.decode(errors='replace').strip()}")


def stop_stack() -> bool:
    """Leave nothing of this state directory running. Returns whether a stack was up."""
    was_up = False
    if not run_directory().exists():
        return was_up
    with lock_file() as lock:
        while not try_lock(lock):
            if record := running_stack():
                was_up = True
                end(record["pid"], record["birth"], signal.SIGTERM, 6 * STOP_SECONDS)
            else:
                time.sleep(0.01)
        stopped_in_order = was_up and not record_path().exists()
        if not stopped_in_order:
            end_leftovers()
            end_sandboxes()
    return was_up
