"""Exporting a long session, checking it offline, and erasing it."""

import asyncio
import subprocess
import time
from pathlib import Path

from benchmarks.bench import SESSIONS, Bench, Figure, Figures, median_of

SIZES = (10_000, 1_000_000)


def _run(bench: Bench, output: Path, *arguments: object) -> tuple[float, float]:
    """An `offshift audit` command's seconds, and the most MB that it was seen to hold."""
    began, kibibytes = time.time(), 0
    with output.open("wb") as file, bench.stack.popen("audit", *arguments, stdout=file, stderr=None) as process:
        while process.returncode is None:
            # Not `wait4`, whose figure starts from the size of the process that forked.
            status = Path(f"/proc/{process.pid}/status").read_text()
            kibibytes = next((int(line.split()[1]) for line in status.splitlines() if "VmHWM" in line), kibibytes)
            try:
                process.wait(0.02)
            except subprocess.TimeoutExpired:
                continue
    assert process.returncode == 0, output.read_text()[:2000]
    return time.time() - began, kibibytes * 1024 / 1e6


async def audit(bench: Bench) -> Figures:
    export, output = bench.directory / "export.jsonl", bench.directory / "output"
    for size in SIZES:
        session = await bench.start(bench.repository(), f"{size} 0", "ticker")
        view = await asyncio.to_thread(bench.stack.wait, session, 1800)
        assert view["position"] > size, view

        async def look_back(path: str = f"{SESSIONS}/{session}/at/{size // 2}") -> float:
            began = time.time()
            async with bench.api.get(path) as response:
                assert (await response.json())["status"] == "working"
            return time.time() - began

        yield await median_of(f"the state halfway through {size:,} events", look_back)
        for action, subject in (("export", session), ("verify", export), ("replay", export), ("erase", session)):
            target = export if action == "export" else output
            seconds, megabytes = await asyncio.to_thread(_run, bench, target, action, subject)
            yield Figure(f"audit {action}, {size:,} events", seconds, "s")
            if action != "erase":
                yield Figure("  its peak memory", megabytes, "MB")
