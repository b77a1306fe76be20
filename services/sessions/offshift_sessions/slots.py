"""Quotas on concurrent sandboxes. A session holds a slot while it has a sandbox, or a prompt that will need one.

An admission's claim stands from before its prompt is recorded until after, so racing admissions see each other.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

from offshift_chassis.database import Cursor
from offshift_contracts.access import SandboxQuota
from offshift_contracts.ids import new_id
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.values import Cause
from offshift_sessions.core.decision import Decision
from offshift_sessions.sessions import Sessions

# For the claim of a replica that died.
CLAIM_SECONDS = 60

_HOLDING = """
SELECT session, bool_or(busy) AS busy FROM (
    SELECT id AS session, busy, started_at FROM sessions WHERE slot_of IS NOT NULL AND %(holder)s = ANY(slot_of)
    UNION ALL SELECT session, true, NULL FROM slot_claims WHERE holder = %(holder)s AND expires_at > now()
) holding GROUP BY session ORDER BY min(started_at)
"""


@asynccontextmanager
async def slot_for(sessions: Sessions, session: str, quotas: Sequence[SandboxQuota]) -> AsyncIterator[None]:
    """Refused if a quota is taken up by sessions at work. Idle sandboxes give way."""
    if not quotas:
        yield
        return
    claim, database = new_id(), sessions.logs.database
    in_the_way = await database.transact(lambda cursor: _claim(cursor, claim, session, quotas))
    try:
        for idle in in_the_way:
            await sessions.decide(idle, _give_way, actor="sessions", cause=session)
        yield
    finally:
        with suppress(Unavailable):
            await database.rows("DELETE FROM slot_claims WHERE claim = %s OR expires_at < now()", [claim])


def _claim(cursor: Cursor, claim: str, session: str, quotas: Sequence[SandboxQuota]) -> set[str]:
    in_the_way = set()
    for quota in sorted(quotas, key=lambda quota: quota.scope):
        holder = f"{quota.scope}:{quota.holder}"
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('slots'), hashtext(%s))", [holder])
        is_busy = {row["session"]: row["busy"] for row in cursor.execute(_HOLDING, {"holder": holder})}
        if not is_busy.pop(session, False):
            if (used := sum(is_busy.values())) >= quota.limit:
                raise Refusal(
                    Cause.QUOTA_EXCEEDED,
                    f"the quota of the {quota.scope} {quota.name}, {quota.limit} concurrent sandboxes, is taken up:"
                    f" {used} in use; one is free again as soon as a session ends its work or is stopped."
                    " A project's own sandbox counts even while idle: `offshift project stop NAME` frees it",
                    HTTPStatus.TOO_MANY_REQUESTS,
                )
            idle = [other for other, busy in is_busy.items() if not busy]
            in_the_way.update(idle[: max(len(is_busy) + 1 - quota.limit, 0)])
        cursor.execute(
            "INSERT INTO slot_claims VALUES (%s, %s, %s, now() + make_interval(secs => %s))",
            [claim, holder, session, CLAIM_SECONDS],
        )
    return in_the_way


def _give_way(decision: Decision) -> None:
    if not any(prompt.asked.kind == "prompt" for prompt in decision.state.queue):
        decision.release("it was idle, and a quota on sandboxes needed its place")
