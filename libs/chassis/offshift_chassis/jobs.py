"""Jobs as rows: added once by id, claimed by one replica at a time, and retried until they are done.

A job runs again if its replica dies before recording the end, so its effect must carry the job's id.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import NamedTuple, NoReturn

import structlog

from offshift_chassis import metrics
from offshift_chassis.bus import Bus
from offshift_chassis.database import Database
from offshift_chassis.delays import State, report_delay
from offshift_chassis.tasks import Tasks, every, when_available
from offshift_contracts import subjects
from offshift_contracts.problems import Unavailable

log = structlog.get_logger()

# How soon another replica takes over the jobs of one that died.
CLAIM_SECONDS = 5
# Only for the jobs of other processes: this one wakes for its own.
POLL_SECONDS = 2
BATCH = 16
RUNNING_PER_LANE = 32
RUNNING = 512
PRUNE_SECONDS = 3600
# An event stays in the outbox for one retention, and may then be sent to the stream for another.
KEEP_SECONDS = 2 * subjects.EVENT_RETENTION_SECONDS + 2 * 24 * 3600

# A finished job keeps its row, without payload or due time, so that adding it again does nothing. The row goes
# `KEEP_SECONDS` after its end or its last repeat.
_SCHEMA = """
CREATE TABLE jobs (
    queue text, id text, lane text NOT NULL, payload bytea, attempts int NOT NULL DEFAULT 0,
    due_at timestamptz DEFAULT now(), claimed_until timestamptz, last_error text,
    PRIMARY KEY (queue, id)
);
CREATE INDEX ON jobs (queue, due_at) WHERE due_at IS NOT NULL
"""
_NUMBERS = """
ALTER TABLE jobs ADD number bigint GENERATED ALWAYS AS IDENTITY;
CREATE INDEX ON jobs (queue, lane, number) WHERE due_at IS NOT NULL
"""
_SESSIONS = "ALTER TABLE jobs ADD session text NOT NULL DEFAULT '', ADD added_at timestamptz NOT NULL DEFAULT now()"
_KEEPING = """
ALTER TABLE jobs ADD kept_since timestamptz NOT NULL DEFAULT now();
CREATE INDEX ON jobs (queue, kept_since) WHERE due_at IS NULL
"""

UNFINISHED = metrics.Level("offshift_jobs", "Stored jobs that are not done")
OLDEST = metrics.Level("offshift_oldest_job_seconds", "The age of the oldest job that is not done")

_CLAIM = """
WITH due AS MATERIALIZED (
    SELECT id FROM jobs
    WHERE queue = %(queue)s AND due_at <= now() AND (claimed_until IS NULL OR claimed_until < now())
      AND lane <> ALL(%(full_lanes)s::text[]) AND id <> ALL(%(running)s::text[])
      AND NOT (%(in_order)s AND EXISTS (
        SELECT FROM jobs AS earlier WHERE earlier.queue = jobs.queue AND earlier.lane = jobs.lane
          AND earlier.number < jobs.number AND earlier.due_at IS NOT NULL))
    ORDER BY due_at LIMIT %(batch)s FOR UPDATE SKIP LOCKED
)
UPDATE jobs SET attempts = attempts + 1, claimed_until = now() + make_interval(secs => %(seconds)s)
FROM due WHERE queue = %(queue)s AND jobs.id = due.id
RETURNING jobs.id, lane, payload, attempts AS attempt, session
"""


class Job(NamedTuple):
    id: str
    lane: str
    payload: bytes
    attempt: int
    session: str = ""


class TryAgain(Exception):
    """Raised by a handler for an expected failure. Any other error is retried too, and logged with its trace."""

    def __init__(self, reason: str, *, after: float = 0) -> None:
        """`after` is the least number of seconds to wait, as a rate limit names it."""
        super().__init__(reason)
        self.after = after


class GiveUp(Exception):
    """Raised by a handler when no later attempt can work."""


class Jobs:
    """One queue. `delays` are the seconds before each retry; when they run out, the job is given up.

    With `for_ever`, the last delay repeats instead. With `in_order`, a job waits for the earlier ones of its lane.
    """

    def __init__(
        self,
        database: Database,
        queue: str,
        handler: Callable[[Job], Awaitable[None]],
        delays: Sequence[float],
        *,
        for_ever: bool = False,
        in_order: bool = False,
    ) -> None:
        self._database, self._queue, self._handler, self._delays = database, queue, handler, delays
        self._for_ever, self._in_order = for_ever, in_order
        self._running: dict[str, Job] = {}
        self._wake = asyncio.Event()
        self._bus: Bus | None = None
        self._labels = {"service": database.schema, "queue": queue}

    async def start(self, tasks: Tasks, bus: Bus | None = None) -> None:
        """With `bus`, `offshift why` hears of each session's jobs that fail."""
        self._bus = bus
        await self._database.migrate("jobs", [_SCHEMA, _NUMBERS, _SESSIONS, _KEEPING])
        for result in ("done", "retrying", "given_up"):
            metrics.JOB_ATTEMPTS.labels(**self._labels, result=result)
        metrics.read_at_scrape(f"{self._database.schema}_{self._queue}", self._levels)
        tasks.spawn(every(POLL_SECONDS, lambda: self._start_due(tasks), self._wake))
        tasks.spawn(every(CLAIM_SECONDS / 4, self._renew_claims))
        tasks.spawn(self._prune_for_ever())

    async def add(self, job_id: str, payload: bytes, lane: str = "", *, session: str = "") -> None:
        """Only so many jobs of one lane run at once, so a slow lane leaves room for the others."""
        await self._database.rows(
            "INSERT INTO jobs (queue, id, lane, payload, session) VALUES (%s, %s, %s, %s, %s)"
            " ON CONFLICT (queue, id) DO UPDATE SET kept_since = now() WHERE jobs.due_at IS NULL",
            [self._queue, job_id, lane, payload, session],
        )
        self._wake.set()

    async def is_busy(self, lane: str) -> bool:
        unfinished = "SELECT FROM jobs WHERE queue = %s AND lane = %s AND due_at IS NOT NULL"
        return bool((await self._database.rows(f"SELECT EXISTS ({unfinished})", [self._queue, lane]))[0]["exists"])

    async def prune(self) -> None:
        await self._database.rows(
            "DELETE FROM jobs WHERE queue = %s AND due_at IS NULL AND kept_since < now() - make_interval(secs => %s)",
            [self._queue, KEEP_SECONDS],
        )

    async def _prune_for_ever(self) -> NoReturn:
        # Not at once: after an old backup is restored, its last events all come again.
        await asyncio.sleep(PRUNE_SECONDS)
        await every(PRUNE_SECONDS, self.prune)

    async def _levels(self) -> AsyncIterator[metrics.Reading]:
        [row] = await self._database.rows(
            "SELECT count(*), coalesce(extract(epoch FROM now() - min(added_at)), 0)::float8 AS oldest"
            " FROM jobs WHERE queue = %s AND due_at IS NOT NULL",
            [self._queue],
        )
        yield UNFINISHED.at(row["count"], **self._labels)
        yield OLDEST.at(row["oldest"], **self._labels)

    async def _start_due(self, tasks: Tasks) -> None:
        while len(self._running) < RUNNING:
            lanes = Counter(job.lane for job in self._running.values())
            full_lanes = [lane for lane, count in lanes.items() if count >= RUNNING_PER_LANE]
            busy = {"full_lanes": full_lanes, "running": list(self._running), "in_order": self._in_order}
            rows = await self._database.rows(
                _CLAIM, {"queue": self._queue, "batch": BATCH, "seconds": CLAIM_SECONDS, **busy}
            )
            for row in rows:
                job = self._running[row["id"]] = Job(**row)
                tasks.spawn(self._run(job))
            if len(rows) < BATCH:
                return

    async def _renew_claims(self) -> None:
        if self._running:
            await self._database.rows(
                "UPDATE jobs SET claimed_until = now() + make_interval(secs => %s)"
                " WHERE queue = %s AND id = ANY(%s::text[]) AND claimed_until IS NOT NULL",
                [CLAIM_SECONDS, self._queue, list(self._running)],
            )

    async def _run(self, job: Job) -> None:
        if job.session:
            structlog.contextvars.bind_contextvars(session=job.session)
        try:
            await self._handler(job)
        except Exception as error:
            await self._record_failure(job, error)
        else:
            await when_available(lambda: self._finish(job, None))
            self._report(job, "done")
        finally:
            del self._running[job.id]
            self._wake.set()

    async def _record_failure(self, job: Job, error: Exception) -> None:
        expected = isinstance(error, TryAgain | GiveUp | Unavailable)
        reason = str(error) if expected else type(error).__name__
        facts = {"queue": self._queue, "job": job.id, "attempt": job.attempt, "reason": reason}
        if isinstance(error, GiveUp) or (job.attempt > len(self._delays) and not self._for_ever):
            log.error("job_given_up", exc_info=not expected, **facts)
            await when_available(lambda: self._finish(job, reason))
            self._report(job, "given_up", reason)
        else:
            log.warning("job_failed", exc_info=not expected, **facts)
            delay = max(self._delays[: job.attempt][-1], error.after if isinstance(error, TryAgain) else 0)
            await when_available(lambda: self._postpone(job, reason, delay))
            asyncio.get_running_loop().call_later(delay, self._wake.set)
            self._report(job, "retrying", reason, delay)

    def _report(self, job: Job, state: State, reason: str = "", retry_in: float | None = None) -> None:
        metrics.JOB_ATTEMPTS.labels(**self._labels, result=state).inc()
        if self._bus and job.session and (state != "done" or job.attempt > 1):
            report_delay(self._bus, job.session, self._queue, job.id, state, reason, retry_in)

    async def _finish(self, job: Job, error: str | None) -> None:
        await self._database.rows(
            "UPDATE jobs SET payload = NULL, due_at = NULL, claimed_until = NULL, last_error = %s, kept_since = now()"
            " WHERE queue = %s AND id = %s",
            [error, self._queue, job.id],
        )

    async def _postpone(self, job: Job, error: str, delay: float) -> None:
        """Does nothing if another replica has claimed or finished the job since."""
        await self._database.rows(
            "UPDATE jobs SET due_at = now() + make_interval(secs => %s), claimed_until = NULL, last_error = %s"
            " WHERE queue = %s AND id = %s AND attempts = %s AND due_at IS NOT NULL",
            [delay, error, self._queue, job.id, job.attempt],
        )
