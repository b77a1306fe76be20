"""One process that the launcher keeps running."""

import ctypes
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from offshift_chassis.home import state_directory
from offshift_cli.stack.processes import birth_of
from offshift_cli.stack.record import ProcessRecord

LOG_BYTES = 20_000_000
LONGEST_PAUSE_SECONDS = 5
_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


def log_directory() -> Path:
    return state_directory() / "logs"


class Child:
    stop_signal = signal.SIGTERM

    def __init__(self, name: str, command: Sequence[str | Path], probe: str, environment: Mapping[str, str]) -> None:
        self.name, self.probe = name, probe
        self._command, self._environment = command, environment
        self.log = log_directory() / f"{name}.log"
        self.process: subprocess.Popen[bytes] | None = None
        self.start_at = 0.0
        self._started_at = self._pause = 0.0
        self._log_start = 0

    def start(self) -> None:
        self._started_at = time.monotonic()
        self.process = self.spawn(self._command)

    def spawn(self, command: Sequence[str | Path], **options: Any) -> subprocess.Popen[bytes]:
        launcher = os.getpid()

        def end_with_launcher() -> None:
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            _libc.prctl(_PR_SET_PDEATHSIG, int(self.stop_signal))
            if os.getppid() != launcher:
                os._exit(1)

        with self.log.open("ab") as log:
            self._log_start = log.tell()
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=self._environment,
                start_new_session=True,
                preexec_fn=end_with_launcher,
                **options,
            )

    def plan_restart(self) -> None:
        """At once if it had run for a while; later and later if it keeps failing."""
        now = time.monotonic()
        has_run = now - self._started_at > 2 * LONGEST_PAUSE_SECONDS
        was_killed = self.process is not None and self.process.returncode == -signal.SIGKILL
        longest = 0.2 if was_killed else LONGEST_PAUSE_SECONDS
        self._pause = 0 if has_run else min(self._pause * 2 or 0.05, longest)
        self.process, self.start_at = None, now + self._pause

    def lasting_fault(self) -> str | None:
        """What is wrong with a process that still runs, if only a restart mends it."""
        return None

    def clean_up(self) -> None:
        """End what the process may have left behind."""

    def last_words(self) -> str:
        with self.log.open("rb") as log:
            log.seek(max(self._log_start, log.seek(0, os.SEEK_END) - 4000))
            return "\n".join(log.read().decode(errors="replace").splitlines()[-12:])

    def trim_log(self) -> None:
        if self.log.exists() and self.log.stat().st_size > LOG_BYTES:
            with suppress(OSError):  # On a full disk, the room matters more than the old lines.
                shutil.copyfile(self.log, f"{self.log}.1")
            os.truncate(self.log, 0)

    def record(self) -> ProcessRecord:
        pid = self.process.pid if self.process else None
        birth = birth_of(pid) if pid else None
        return {"name": self.name, "pid": pid, "birth": birth, "stop_signal": self.stop_signal, "probe": self.probe}
