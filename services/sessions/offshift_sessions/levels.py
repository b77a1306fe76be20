"""The levels of the whole deployment, read from the tables and from JetStream when Prometheus asks."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable
from datetime import UTC, datetime
from typing import get_args

from nats.js.api import ConsumerInfo

from offshift_chassis import parking
from offshift_chassis.bus import Bus
from offshift_chassis.connection import reaching_nats
from offshift_chassis.metrics import Level, Reading, read_at_scrape
from offshift_contracts import subjects
from offshift_contracts.hosts import HostView
from offshift_contracts.views import Status
from offshift_sessions import history, metrics
from offshift_sessions.handlers.diagnosing import ListHosts
from offshift_sessions.sessions import Sessions

SESSIONS = Level("offshift_sessions", "Sessions with an unfinished prompt")
LONGEST_WAIT = Level("offshift_longest_wait_seconds", "The longest that a session has had this status")
HOSTS = Level("offshift_hosts", "Sandbox hosts")
PLACES = Level("offshift_sandbox_places", "Sandboxes that the hosts which take work have room for")
SANDBOXES = Level("offshift_sandboxes", "Leased sandboxes")
DISABLED = Level("offshift_execution_disabled", "Whether an operator has disabled execution")
DATABASE_BYTES = Level("offshift_database_bytes", "The size of the database")
STREAM_BYTES = Level("offshift_stream_bytes", "The size of a JetStream stream")
PENDING = Level("offshift_consumer_events", "Events that a consumer has not finished")
LAG = Level("offshift_consumer_lag_seconds", "The age of the oldest event that a consumer has not fetched")
PARKED = Level("offshift_parked_messages", "Events that a service could not read, until they are sent again")

WAITS: tuple[Status, ...] = ("queued", "booting", "publishing")


class Levels:
    def __init__(self, sessions: Sessions, bus: Bus, list_hosts: ListHosts) -> None:
        self._sessions, self._bus, self._list_hosts = sessions, bus, list_hosts
        self._database = sessions.logs.database

    def register(self) -> None:
        read_at_scrape("sessions", self._of_sessions)
        read_at_scrape("hosts", self._of_hosts)
        read_at_scrape("jetstream", self._of_jetstream)

    async def _of_sessions(self) -> AsyncIterator[Reading]:
        await metrics.time_phases(self._database)
        statuses = list(history.STATUS_BEGINS_WITH)
        rows = await self._database.rows(
            "SELECT id, position, status FROM sessions WHERE status = ANY(%s::text[])", [statuses]
        )
        for status in statuses:
            found = [row for row in rows if row["status"] == status]
            yield SESSIONS.at(len(found), status=status)
            if status in WAITS:
                wanted = [history.Last(row["id"], history.STATUS_BEGINS_WITH[status], row["position"]) for row in found]
                began = await history.find(self._database, wanted)
                yield LONGEST_WAIT.at(_age(record.time for record in began if record), status=status)
        yield DISABLED.at(bool(self._sessions.switch.why_disabled))
        [row] = await self._database.rows("SELECT pg_database_size(current_database()) AS size")
        yield DATABASE_BYTES.at(row["size"])

    async def _of_hosts(self) -> AsyncIterator[Reading]:
        hosts = await self._list_hosts()
        for status in get_args(HostView.model_fields["status"].annotation):
            yield HOSTS.at(sum(host.status == status for host in hosts), status=status)
        yield PLACES.at(sum(host.capacity for host in hosts if host.status in ("ready", "full")))
        yield SANDBOXES.at(sum(host.busy for host in hosts), use="busy")
        yield SANDBOXES.at(sum(host.sandboxes - host.busy for host in hosts), use="idle")

    async def _of_jetstream(self) -> AsyncIterator[Reading]:
        jetstream = self._bus.connection.jetstream
        async with reaching_nats(3):
            events = await jetstream.stream_info(subjects.EVENT_STREAM, parking.SUBJECTS)
            buckets = [await jetstream.stream_info(f"OBJ_{bucket}") for bucket in subjects.BUCKETS]
            consumers = [
                each for each in await jetstream.consumers_info(subjects.EVENT_STREAM) if each.config.durable_name
            ]
        for stream in (events, *buckets):
            yield STREAM_BYTES.at(stream.state.bytes, stream=str(stream.config.name))
        parked = Counter({consumer.name.partition("-")[0]: 0 for consumer in consumers})
        for subject, count in (events.state.subjects or {}).items():
            parked[subjects.sender_of(subject)] += count
        for service, count in parked.items():
            yield PARKED.at(count, service=service)
        for consumer in consumers:
            yield PENDING.at((consumer.num_pending or 0) + (consumer.num_ack_pending or 0), consumer=consumer.name)
            yield LAG.at(await self._lag(consumer), consumer=consumer.name)

    async def _lag(self, consumer: ConsumerInfo) -> float:
        if not (consumer.num_pending and consumer.delivered and consumer.config.filter_subject):
            return 0
        oldest = await parking.next_message(self._bus, consumer.config.filter_subject, consumer.delivered.stream_seq)
        return _age([oldest.time] if oldest and oldest.time else [])


def _age(times: Iterable[datetime]) -> float:
    now = datetime.now(UTC)
    return (now - min([now, *times])).total_seconds()
