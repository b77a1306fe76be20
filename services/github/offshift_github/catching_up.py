"""GitHub never sends a failed delivery again, but lists it for three days."""

from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from http import HTTPStatus

import structlog

from offshift_chassis.bots.platform import Delivery
from offshift_chassis.database import Database
from offshift_chassis.github.api import Api, Delayed, GitHubRefusal
from offshift_chassis.github.app import App
from offshift_github.inbound import KINDS, delivery_of

log = structlog.get_logger()

# A delivery may be listed some time after later ones.
OVERLAP = timedelta(minutes=10)

# It starts at the bot's first start: what was asked days before that is not taken up.
_SCHEMA = "CREATE TABLE caught_up (until timestamptz NOT NULL); INSERT INTO caught_up VALUES (now())"


class CatchingUp:
    def __init__(
        self, api: Api, app: App, database: Database, label: str, accept: Callable[[Delivery], Awaitable[None]]
    ) -> None:
        self._api, self._app, self._database, self._label, self._accept = api, app, database, label, accept
        self._taken: set[int] = set()

    async def start(self) -> None:
        await self._database.migrate("catching_up", [_SCHEMA])

    async def sweep(self) -> None:
        try:
            await self._sweep()
        except (Delayed, GitHubRefusal) as error:
            log.warning("not_caught_up", reason=str(error))

    async def _sweep(self) -> None:
        [row] = await self._database.rows("SELECT until FROM caught_up")
        newest, missed = row["until"], []
        async for listed in self._api.each(self._app.own_token(), "/app/hook/deliveries"):
            if (at := datetime.fromisoformat(listed["delivered_at"])) < row["until"] - OVERLAP:
                break
            newest = max(newest, at)
            if listed["status_code"] != HTTPStatus.OK and (listed["event"], listed["action"]) in KINDS:
                missed.append(listed["id"])
        self._taken.intersection_update(missed)
        for number in reversed(missed):
            if number in self._taken:
                continue
            try:
                await self._take(number)
                self._taken.add(number)
            except GitHubRefusal as refusal:
                if refusal.status != HTTPStatus.NOT_FOUND:
                    raise
                # It must not keep the later ones waiting, and is tried again while it is within the overlap.
                log.warning("delivery_unreadable", delivery=number, reason=str(refusal))
        await self._database.rows("UPDATE caught_up SET until = greatest(until, %s)", [newest])

    async def _take(self, number: int) -> None:
        """Read from GitHub rather than sent again, so that this works with no public address too."""
        try:
            whole = await self._api.call(self._app.own_token(), "GET", f"/app/hook/deliveries/{number}")
            delivery = delivery_of(whole["event"], whole["request"]["payload"] or {}, self._label)
        except (ValueError, LookupError, TypeError) as error:
            log.warning("delivery_unreadable", delivery=number, reason=type(error).__name__)
            return
        if delivery:
            await self._accept(delivery)
