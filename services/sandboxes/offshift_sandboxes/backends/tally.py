"""Adding up a sandbox's processes and memory from its own `/proc`, where no control group does."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from offshift_sandboxes.backends.settings import BackendSettings

IN_MEMORY = ("dev", "dev/shm")


class Tally:
    def __init__(self, supervisor: int, settings: BackendSettings) -> None:
        self._root, self._settings = Path(f"/proc/{supervisor}/root"), settings

    def out_of_memory(self) -> bool:
        room = int(self._settings.sandbox_memory_bytes)
        with suppress(OSError):
            room -= sum(shutil.disk_usage(self._root / name).used for name in IN_MEMORY)
        # The first sum is cheap, but counts a page once for each fork that shares it.
        return all(
            sum(self._values(file, fields)) * 1024 > room
            for file, fields in (("status", "RssAnon|RssShmem"), ("smaps_rollup", "Pss_Anon|Pss_Shmem"))
        )

    def out_of_processes(self) -> bool:
        return sum(self._values("status", "Threads")) > self._settings.sandbox_processes

    def _values(self, file: str, fields: str) -> Iterator[int]:
        pattern = re.compile(rf"(?m)^(?:{fields}):\s+(\d+)".encode())
        with suppress(OSError):
            for process in (self._root / "proc").glob("[0-9]*"):
                with suppress(OSError):
                    yield from map(int, pattern.findall((process / file).read_bytes()))
