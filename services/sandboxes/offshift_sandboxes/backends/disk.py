"""Watching what a sandbox writes. Its files are counted when their file system has grown enough to matter."""

import asyncio
import os
import shutil
import subprocess
import time
from pathlib import Path

from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.directory import SandboxDirectory
from offshift_sandboxes.files import reading_all

# What a sandbox may still add once the host is into its reserve, so that modest work finishes.
ALLOWANCE_BYTES = 64 * 1024**2
# Below this every sandbox ends, since a file that is open but deleted is counted against none.
LAST_BYTES = 128 * 1024**2
# Counting takes at most one part in this many of the time.
REST = 5
# What others delete can hide a sandbox's growth, so a disk that changes at all is also counted, far more rarely.
LONG_REST, LONG_REST_SECONDS = 500, 10
# Processor time, since a busy host makes even a small count slow.
QUICK_COUNT_SECONDS = 0.05


class DiskWatch:
    def __init__(self, directory: SandboxDirectory, settings: BackendSettings, *, is_new: bool) -> None:
        self._directory, self._limit, self._reserve = (
            directory,
            settings.sandbox_disk_bytes,
            settings.disk_reserve_bytes,
        )
        self._free = shutil.disk_usage(directory.path).free
        # As far as can be told without counting.
        self._most = 0 if is_new else self._limit + 1
        self._size_at_reserve = 0 if is_new and self._free < self._reserve else None
        self._counted_at, self._count_seconds, self._free_at_count = time.monotonic(), 0.0, self._free
        self._is_small = True

    async def complaint(self, *, now: bool) -> str | None:
        free = shutil.disk_usage(self._directory.path).free
        self._most, self._free = self._most + max(self._free - free, 0), free
        if free < min(self._reserve, LAST_BYTES):
            return self._host_is_full()
        if free >= self._reserve:
            self._size_at_reserve, room = None, int(self._limit)
        else:
            room = -1 if self._size_at_reserve is None else min(self._limit, self._size_at_reserve + ALLOWANCE_BYTES)
        if not self._is_count_due(may_be_over=self._most > room, now=now):
            return None
        self._most = size = await self._count()
        if size > self._limit:
            return (
                f"the sandbox wrote more than its {self._limit.human_readable()} of disk (OFFSHIFT_SANDBOX_DISK_BYTES)"
            )
        if free < self._reserve and self._size_at_reserve is None:
            self._size_at_reserve = size
        return self._host_is_full() if size > room >= 0 else None

    def _is_count_due(self, *, may_be_over: bool, now: bool) -> bool:
        rested, cost = time.monotonic() - self._counted_at, self._count_seconds
        if may_be_over:
            return now or rested >= cost * REST
        if now and self._is_small:
            return True
        return self._free != self._free_at_count and rested >= max(cost * LONG_REST, LONG_REST_SECONDS)

    def _host_is_full(self) -> str:
        reserve = f"{self._reserve.human_readable()} (OFFSHIFT_DISK_RESERVE_BYTES)"
        return f"the sandbox was ended because its host's disk has less free space than the reserve of {reserve}"

    async def _count(self) -> int:
        began = time.monotonic()
        size, processor_seconds = await asyncio.to_thread(_size_of, self._directory.written)
        self._counted_at, self._count_seconds, self._free_at_count = began, time.monotonic() - began, self._free
        self._is_small = processor_seconds < QUICK_COUNT_SECONDS
        return size - self._directory.excused_bytes


async def written_bytes(directory: SandboxDirectory) -> int:
    return (await asyncio.to_thread(_size_of, directory.written))[0]


def room_for_files(directory: SandboxDirectory, settings: BackendSettings) -> int:
    """What a sandbox that starts now may write."""
    above_reserve = shutil.disk_usage(directory.path).free - settings.disk_reserve_bytes
    return min(settings.sandbox_disk_bytes, max(above_reserve, ALLOWANCE_BYTES))


def _size_of(directories: list[Path]) -> tuple[int, float]:
    """Their bytes, and the processor time that counting them took."""
    size, seconds, is_whole = _du(directories)
    if not is_whole and (prefix := reading_all()):
        size_of_all, more_seconds, _ = _du(directories, *prefix)
        return max(size, size_of_all), seconds + more_seconds
    return size, seconds


def _du(directories: list[Path], *prefix: str) -> tuple[int, float, bool]:
    command: list[str | Path] = [*prefix, "du", "-skc", *directories]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as du:
        assert du.stdout
        sizes = du.stdout.read().splitlines()
        _, du.returncode, usage = os.wait4(du.pid, 0)
    return int(sizes[-1].split()[0]) * 1024 if sizes else 0, usage.ru_utime + usage.ru_stime, du.returncode == 0
