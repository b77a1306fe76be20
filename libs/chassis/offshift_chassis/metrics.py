"""The metrics that the chassis keeps. Labels take only a bounded set of values.

Counters belong to one process, so queries add them up. Levels are read when Prometheus asks, mostly from what all
replicas share, so queries take their `max`.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from typing import NamedTuple

import structlog
from prometheus_client import Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily

from offshift_contracts.problems import Unavailable

log = structlog.get_logger()

REQUEST_SECONDS = Histogram("offshift_request_seconds", "Time to answer a request on the bus", ["service", "request"])
APPENDED = Counter("offshift_appended_events", "Events appended to a service's logs", ["service"])
COMMITS = Counter("offshift_commits", "Transactions that appended events", ["service"])
DELIVERIES = Counter("offshift_event_deliveries", "Events given to a service", ["service", "result"])
JOB_ATTEMPTS = Counter("offshift_job_attempts", "Attempts at stored jobs", ["service", "queue", "result"])

READ_SECONDS = 4


class Level(NamedTuple):
    name: str
    description: str

    def at(self, value: float, **labels: str) -> "Reading":
        return Reading(self, labels, value)


class Reading(NamedTuple):
    level: Level
    labels: dict[str, str]
    value: float


Reader = Callable[[], AsyncIterator[Reading]]

READABLE = Level("offshift_levels_readable", "Whether a reader of levels got its answer")
_readers: dict[str, Reader] = {}


def read_at_scrape(name: str, reader: Reader) -> None:
    _readers[name] = reader


async def scrape() -> bytes:
    readings = await asyncio.gather(*(_read(name, reader) for name, reader in _readers.items()))
    return generate_latest() + generate_latest(_Levels([reading for some in readings for reading in some]))


async def _read(name: str, reader: Reader) -> list[Reading]:
    """A server that is away takes its own levels with it, and leaves the other metrics."""
    try:
        async with asyncio.timeout(READ_SECONDS):
            return [*[reading async for reading in reader()], READABLE.at(1, reader=name)]
    except Exception as error:
        log.warning("levels_not_read", reader=name, exc_info=not isinstance(error, Unavailable | TimeoutError))
        return [READABLE.at(0, reader=name)]


class _Levels:
    def __init__(self, readings: list[Reading]) -> None:
        self._readings = readings

    def collect(self) -> Iterable[GaugeMetricFamily]:
        families: dict[Level, GaugeMetricFamily] = {}
        for level, labels, value in self._readings:
            families.setdefault(level, GaugeMetricFamily(*level)).add_sample(level.name, labels, value)
        return families.values()
