"""Programs that outlive the step that starts them: companions and the app."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from offshift_supervisor.workspace.repository import JobFailed, read

POLL_SECONDS = 0.01


class Background:
    """Its files are in the temporary directory, which no prebuild keeps, since a log may hold secrets."""

    def __init__(self, name: str) -> None:
        directory = Path(os.environ.get("TMPDIR", "/tmp"), "offshift")
        directory.mkdir(exist_ok=True)
        self.log, self._status, self._group = (directory / f"{name}.{kind}" for kind in ("log", "status", "group"))
        self.shown = 0

    def launch(self, command: list[str]) -> None:
        """In this step's session, by which the host knows what to keep, and in a process group of its own."""
        self._status.unlink(missing_ok=True)
        self.log.unlink(missing_ok=True)
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                ["/bin/sh", "-c", '"$@"; echo $? > "$0"', str(self._status), *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={"PYTHONUNBUFFERED": "1", **os.environ},
                process_group=0,
            )
        self._group.write_text(str(process.pid))

    def ending(self) -> int | None:
        """Its exit status. A script that ended well and left a program in the background has not ended."""
        is_running = bool(self._processes())
        status = int(read(self._status) or (0 if is_running else 137))
        return None if is_running and not status else status

    def cpu_seconds(self) -> float:
        return sum(int(ticks) for fields in self._processes() for ticks in fields[11:15]) / os.sysconf("SC_CLK_TCK")

    def show(self) -> bool:
        """Print what is new in its log."""
        before = self.shown
        with self.log.open("rb") as log:
            log.seek(before)
            self.shown += sys.stdout.buffer.write(log.read(1 << 20))
        sys.stdout.flush()
        return self.shown > before

    def failure(self, reason: str) -> JobFailed:
        """The output ends with the end of its log, then the reason."""
        size = self.log.stat().st_size
        for _ in range((size - self.shown >> 20) + 1):
            self.show()
        return JobFailed(reason)

    def _processes(self) -> list[list[bytes]]:
        """For each one that lives, the fields of its `stat` that follow its name."""
        group, found = read(self._group).encode(), []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
                fields = stat.read().rpartition(b")")[2].split()
                if fields[2:3] == [group] and fields[0] != b"Z":
                    found.append(fields)
        return found


def listening_ports() -> set[int]:
    rows = (row.split() for table in ("tcp", "tcp6") for row in read(Path("/proc/net", table)).splitlines()[1:])
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}
