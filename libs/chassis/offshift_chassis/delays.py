"""Telling the sessions service that work for a session has failed, so that `offshift why` can say so."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from offshift_chassis.bus import Bus
from offshift_contracts.operating import REASON_CHARACTERS, ReportDelay
from offshift_contracts.problems import Refusal

State = Literal["retrying", "given_up", "parked", "done"]


def fitted(reason: str) -> str:
    return reason.replace("\0", "")[:REASON_CHARACTERS]


def report_delay(
    bus: Bus, session: str, work: str, item: str, state: State, reason: str = "", retry_in: float | None = None
) -> None:
    """In the background. It may be lost: the work itself never waits for it."""
    now = datetime.now(UTC)
    then = None if retry_in is None else now + timedelta(seconds=retry_in)

    async def send() -> None:
        report = ReportDelay(
            session=session, work=work, item=item, state=state, reason=fitted(reason), at=now, next_attempt=then
        )
        with suppress(Refusal):
            await bus.ask(report)

    bus.connection.tasks.spawn(send())
