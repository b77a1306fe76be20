import argparse
import os
import platform
import re
import tempfile
from pathlib import Path

import uvloop

from benchmarks import (
    auditing,
    browsing,
    crowding,
    events,
    failures,
    features,
    footprint,
    growth,
    pages,
    scenarios,
    starting,
)
from benchmarks.bench import Figure, open_bench
from benchmarks.peer import measures as peer_measures
from benchmarks.peer import server as peer

MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        *(starting.first_output, starting.claude, starting.prebuilt, starting.accepting),
        *(events.throughput, events.latency, events.reading, events.joining, failures.failures),
        *(footprint.up, footprint.idle, footprint.show),
        *(crowding.flood, crowding.many_secrets, crowding.huge_messages, crowding.many_sandboxes),
        *(growth.many_watchers, growth.many_sessions, growth.long_session),
        *(features.commands, features.a2a, features.saving, features.bots, auditing.audit),
        *(browsing.browser_tools, scenarios.scenarios, pages.opening),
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


async def measure(name: str, with_peer: bool) -> None:
    theirs = {}
    if with_peer and (same := getattr(peer_measures, MEASURES[name].__name__, None)):
        with tempfile.TemporaryDirectory(prefix="offshift-peer-") as directory:
            async with peer.open_peer(Path(directory)) as server:
                theirs = {figure.name: figure async for figure in same(server)}
    with tempfile.TemporaryDirectory(prefix="offshift-bench-") as directory:
        async with open_bench(Path(directory)) as bench:
            async for figure in MEASURES[name](bench):
                print(f"{name:13} {figure.name:66} {_shown(figure):18}{_beside(figure, theirs)}".rstrip(), flush=True)


def _shown(figure: Figure) -> str:
    return f"{figure.value:8,.{0 if figure.value >= 100 else 1}f} {figure.unit}"


def _beside(ours: Figure, peers: dict[str, Figure]) -> str:
    """A ratio over 1 is in offshift's favour."""
    if not (theirs := peers.get(ours.name)):
        return ""
    more, less = (ours, theirs) if ours.unit == "a second" else (theirs, ours)
    return f" OpenHands {_shown(theirs):18}" + (f" {more.value / less.value:6.1f}x" if less.value else "")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Times are medians, each on a new stack.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MEASURES)}; by default all")
    parser.add_argument("--alone", action="store_true", help="do not run OpenHands beside offshift")
    parser.add_argument("--peer-python", default=peer.PYTHON, help=f"a Python {peer.PYTHON} to install OpenHands with")
    options = parser.parse_args()
    names = options.names or list(MEASURES)
    if unknown := [name for name in names if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]}; choose from {', '.join(MEASURES)}")
    if not options.alone:
        peer.install(options.peer_python)
    print(hardware(), flush=True)
    for name in names:
        uvloop.run(measure(name, not options.alone))


if __name__ == "__main__":
    main()
