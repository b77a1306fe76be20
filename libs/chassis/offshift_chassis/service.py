"""Running services in a process: health, metrics, and an orderly end."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import structlog
import uvloop
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from offshift_chassis import metrics
from offshift_chassis.bus import Bus
from offshift_chassis.connection import Connection
from offshift_chassis.database import Database
from offshift_chassis.disk import free_and_total_bytes
from offshift_chassis.log_lines import log_as_json
from offshift_chassis.neighbours import Neighbours
from offshift_chassis.settings import Settings
from offshift_chassis.tasks import Tasks

log = structlog.get_logger()

HEALTHY = metrics.Level("offshift_service_healthy", "Whether a service has started and reaches NATS")
DISK_FREE = metrics.Level("offshift_disk_free_bytes", "Room on the disk of the state directory")
DISK_SIZE = metrics.Level("offshift_disk_bytes", "The size of the disk of the state directory")


class MissingSetting(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(f"set OFFSHIFT_{name.upper()}, or run `offshift up`, which starts private servers")


@dataclass
class Service:
    """What a service's `start` function is given. When it stops, `tasks` are cancelled and then `resources` close."""

    name: str
    bus: Bus
    tasks: Tasks
    resources: AsyncExitStack

    def open_database(self, settings: Settings) -> Database:
        if not settings.database_url:
            raise MissingSetting("database_url")
        database = Database(settings.database_url, self.name)
        self.resources.callback(database.close)
        return database


Start = Callable[[Service], Awaitable[None]]


@asynccontextmanager
async def connected(name: str, settings: Settings, neighbours: Neighbours | None = None) -> AsyncIterator[Service]:
    """A place on the bus under this name. Waits for NATS."""
    if not settings.nats_url:
        raise MissingSetting("nats_url")
    tasks = Tasks()
    connection = Connection(settings.nats_url, name, tasks, authority=settings.nats_authority, host=settings.host_name)
    await connection.open()
    try:
        async with AsyncExitStack() as resources, tasks:
            yield Service(name, Bus(name, connection, neighbours), tasks, resources)
    finally:
        await connection.close()


def run_services(starts: Mapping[str, Start]) -> None:
    """Run these services until SIGTERM or SIGINT. Each waits for its servers, and for no other service."""
    log_as_json()
    uvloop.run(_run(starts, Settings()))


async def _run(starts: Mapping[str, Start], settings: Settings) -> None:
    started: dict[str, Service] = {}
    neighbours = Neighbours()

    async def run_one(name: str) -> None:
        structlog.contextvars.bind_contextvars(service=name)
        async with connected(name, settings, neighbours) as service:
            await starts[name](service)
            started[name] = service
            # What is loaded by now lasts. Searching it for cycles would stop the process for tens of milliseconds.
            gc.freeze()
            log.info("service_started")
            await asyncio.Future()

    def is_healthy(name: str) -> bool:
        return name in started and started[name].bus.connection.is_up

    async def levels() -> AsyncIterator[metrics.Reading]:
        for name in starts:
            yield HEALTHY.at(is_healthy(name), service=name)
        free, total = free_and_total_bytes()
        yield DISK_FREE.at(free)
        yield DISK_SIZE.at(total)

    metrics.read_at_scrape("process", levels)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with _probes(settings, lambda: all(map(is_healthy, starts))):
        running = [asyncio.create_task(work) for work in (stop.wait(), *map(run_one, starts))]
        ended, rest = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        for task in rest:
            task.cancel()
        await asyncio.wait(running, timeout=5)
    for task in ended:
        task.result()


@asynccontextmanager
async def _probes(settings: Settings, is_healthy: Callable[[], bool]) -> AsyncIterator[None]:
    async def handle(request: web.BaseRequest) -> web.Response:
        if request.path == "/metrics":
            return web.Response(body=await metrics.scrape(), headers={"Content-Type": CONTENT_TYPE_LATEST})
        if request.path == "/healthz":
            return web.Response(text="ok") if is_healthy() else web.Response(text="not ready", status=503)
        return web.Response(status=404)

    runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, settings.metrics_host, settings.metrics_port).start()
    log.info("metrics_served", port=runner.addresses[0][1])
    try:
        yield
    finally:
        await runner.cleanup()
