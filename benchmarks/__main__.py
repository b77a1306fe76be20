import argparse
import os
import platform
import re
import tempfile
from pathlib import Path

import uvloop

from benchmarks import events, failures, footprint, starting
from benchmarks.bench import open_bench

MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        *(starting.first_output, starting.claude, starting.prebuilt, starting.accepting),
        *(events.throughput, events.latency, events.reading, failures.failures),
        *(footprint.up, footprint.idle, footprint.show),
    )
}


def hardware() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else platform.machine()},"
        f" {memory:.0f} GiB, load {os.getloadavg()[0]:.1f}; Linux {platform.release()},"
        f" Python {platform.python_version()}, {'with' if os.geteuid() == 0 else 'without'} root"
    )


async def measure(name: str) -> None:
    with tempfile.TemporaryDirectory(prefix="offshift-bench-") as directory:
        async with open_bench(Path(directory)) as bench:
            async for figure in MEASURES[name](bench):
                digits = 0 if figure.value >= 100 else 1
                print(f"{name:13} {figure.name:70} {figure.value:8,.{digits}f} {figure.unit}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Times are medians, each on a new stack.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MEASURES)}; by default all")
    names = parser.parse_args().names or list(MEASURES)
    if unknown := [name for name in names if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]}; choose from {', '.join(MEASURES)}")
    print(hardware(), flush=True)
    for name in names:
        uvloop.run(measure(name))


if __name__ == "__main__":
    main()
