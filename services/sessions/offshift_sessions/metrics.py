"""Counting what this replica commits to the sessions' logs."""

from collections import deque
from collections.abc import Collection
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple, get_args

from prometheus_client import Counter, Histogram

from offshift_chassis.database import Database
from offshift_chassis.store import Change
from offshift_contracts import events, reports
from offshift_contracts.message import Event
from offshift_contracts.values import BUILT_IN_AGENTS, Cause, Outcome
from offshift_sessions import history
from offshift_sessions.core.state import Session

OTHER = "other"
CAUSES = frozenset(map(str, Cause))
CALLERS = ("gateway", "slack", "linear", "github", "projects", "evaluations")
PHASES: dict[type[Event], tuple[str, type[Event]]] = {
    events.SandboxLeased: ("wait", events.SandboxRequested),
    reports.SandboxReady: ("boot", events.SandboxLeased),
    reports.TurnEnded: ("turn", events.TurnStarted),
    events.Published: ("publish", events.PublishRequested),
}


def _counter(name: str, description: str, **labels: Collection[str]) -> Counter:
    """Every series starts at zero, or Prometheus would not see its first increase."""
    counter = Counter(f"offshift_{name}", description, list(labels))
    for values in product(*labels.values()) if labels else ():
        counter.labels(*values)
    return counter


_CAUSES, _CALLERS, _AGENTS = ((*known, OTHER) for known in (sorted(CAUSES), CALLERS, BUILT_IN_AGENTS))
STARTED = _counter("sessions_started", "Sessions started", agent=_AGENTS)
QUEUED = _counter("prompts_queued", "Prompts accepted", caller=_CALLERS)
SETTLED = _counter("prompts_settled", "Prompts answered", caller=_CALLERS, outcome=get_args(Outcome))
FAILURES = _counter("prompt_failures", "Prompts that failed", cause=_CAUSES)
FATAL = _counter("fatal_errors", "Errors that ended a sandbox", cause=_CAUSES)
BOOTS = _counter("boots", "Boots that ended", result=("ready", "failed"))
PUBLISHES = _counter("publishes", "Publishes that ended", result=("published", "refused"))
PAUSES = _counter("pauses", "Times that an agent asked a person")
HOSTS_REFUSED = _counter("refused_hosts", "Hosts that a sandbox was not allowed to reach")
MODEL_REQUESTS = _counter("model_requests", "Requests to a model", agent=_AGENTS, result=("answered", "failed"))
TOKENS = _counter(
    "model_tokens", "Cached tokens are part of the input", agent=_AGENTS, kind=("input", "output", "cached")
)
PHASE_SECONDS = Histogram(
    "offshift_phase_seconds",
    "The length of each phase of a prompt",
    ["phase"],
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200),
)
for _phase, _ in PHASES.values():
    PHASE_SECONDS.labels(_phase)


class _Ended(NamedTuple):
    phase: str
    start: history.Last
    time: datetime


# Another replica may have seen a phase start, so its start is read from the log, and only when Prometheus asks.
_untimed: deque[_Ended] = deque(maxlen=5000)


def count(change: Change[Session]) -> None:
    if not change.after.state.start:
        return
    agent, sandbox = _known(change.after.state.started.spec.agent, BUILT_IN_AGENTS), change.before.state.sandbox
    is_booting = bool(sandbox and not sandbox.ready)
    for position, event in enumerate(change.events, change.before.position + 1):
        if isinstance(event, reports.SandboxReady) or (isinstance(event, events.SessionFailed) and is_booting):
            BOOTS.labels("ready" if isinstance(event, reports.SandboxReady) else "failed").inc()
            is_booting = False
        # A later fence is a restarted host, and no new wait.
        if type(event) in PHASES and not (isinstance(event, events.SandboxLeased) and event.fence > 1):
            phase, start = PHASES[type(event)]
            _untimed.append(_Ended(phase, history.Last(change.log, start, position), datetime.now(UTC)))
        _count_event(event, agent)


async def time_phases(database: Database) -> None:
    ended = list(_untimed)
    _untimed.clear()
    for each, start in zip(ended, await history.find(database, [each.start for each in ended]), strict=True):
        if start:
            PHASE_SECONDS.labels(each.phase).observe(max((each.time - start.time).total_seconds(), 0))


def _count_event(event: Event, agent: str) -> None:
    match event:
        case events.SessionStarted():
            STARTED.labels(agent).inc()
        case events.PromptQueued():
            QUEUED.labels(_known(event.caller, CALLERS)).inc()
        case events.PromptSettled():
            SETTLED.labels(_known(event.caller, CALLERS), event.outcome).inc()
            if event.failure:
                FAILURES.labels(_known(event.failure.code, CAUSES)).inc()
        case events.SessionFailed():
            FATAL.labels(_known(event.failure.code, CAUSES)).inc()
        case events.Published():
            PUBLISHES.labels("published").inc()
        case events.PublishRefused():
            PUBLISHES.labels("refused").inc()
        case events.InputRequested():
            PAUSES.inc()
        case reports.HostRefused():
            HOSTS_REFUSED.inc()
        case reports.ModelFailed():
            MODEL_REQUESTS.labels(agent, "failed").inc()
        case reports.ModelUsed():
            MODEL_REQUESTS.labels(agent, "answered").inc()
            used = {"input": event.input_tokens, "output": event.output_tokens, "cached": event.cached_tokens}
            for kind, tokens in used.items():
                TOKENS.labels(agent, kind).inc(max(tokens, 0))


def _known(value: str, known: Collection[str]) -> str:
    return str(value) if value in known else OTHER
