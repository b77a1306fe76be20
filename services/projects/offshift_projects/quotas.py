"""Quotas, and what is used of them. The sessions service counts sandboxes."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import NamedTuple, get_args

from offshift_chassis.bus import Bus
from offshift_contracts import usage
from offshift_contracts.access import SandboxQuota
from offshift_contracts.envelope import Record
from offshift_contracts.message import Done, Event
from offshift_contracts.problems import Refusal
from offshift_contracts.reports import ModelUsed
from offshift_contracts.usage import Meter, Period, Quota, Reading, Scope
from offshift_contracts.values import Cause
from offshift_projects import rights
from offshift_projects.directory import DirectoryLog
from offshift_projects.ledger import Ledger
from offshift_projects.state import Directory, Project, User

_METERS: tuple[Meter, ...] = get_args(Meter)
_UNITS = {"tokens": "model tokens", "browser_minutes": "browser minutes"}


class Holder(NamedTuple):
    scope: Scope
    id: str
    name: str
    quotas: dict[Meter, Quota]

    @classmethod
    def of(cls, owner: User | Project) -> "Holder":
        if isinstance(owner, User):
            return cls("user", owner.name, owner.name, owner.quotas)
        return cls("project", owner.id, owner.name, owner.quotas)


class Allowance(NamedTuple):
    """What is left under the tightest quota, and what to say when that is gone."""

    left: int | None = None
    refusal: str = ""

    def require(self) -> None:
        if self.left == 0:
            raise Refusal(Cause.QUOTA_EXCEEDED, self.refusal, HTTPStatus.TOO_MANY_REQUESTS)


def sandbox_quotas(user: User, project: Project | None) -> tuple[SandboxQuota, ...]:
    return tuple(
        SandboxQuota(scope=holder.scope, holder=holder.id, name=holder.name, limit=holder.quotas["sandboxes"].limit)
        for holder in _limited("sandboxes", user, project)
    )


def period_of(per: Period, now: datetime) -> tuple[datetime, datetime]:
    today = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    if per == "day":
        return today, today + timedelta(days=1)
    first = today.replace(day=1)
    return first, (first + timedelta(days=31)).replace(day=1)


class Quotas:
    def __init__(self, ledger: Ledger, directory: DirectoryLog, bus: Bus) -> None:
        self._ledger, self._directory, self._bus = ledger, directory, bus

    def register(self) -> None:
        self._bus.on(usage.SetQuota, self._set, senders={"gateway"})
        self._bus.on(usage.GetUsage, self._report, senders={"gateway"})
        self._bus.on(usage.UseBrowser, self._use_browser, senders={"browser"})

    async def model_used(self, event: ModelUsed, record: Record) -> None:
        tokens = max(event.input_tokens, 0) + max(event.output_tokens, 0)
        await self._count(record.id, "tokens", tokens, record.time, event.sender, event.project_id)

    async def allowance(self, meter: Meter, user: User | None, project: Project | None) -> Allowance:
        if not (holders := _limited(meter, user, project)):
            return Allowance()
        readings = [reading for reading in await self._readings(holders) if reading.meter == meter]
        tightest = min(readings, key=lambda reading: (reading.limit or 0) - reading.used)
        left = max((tightest.limit or 0) - tightest.used, 0)
        use = f"had {left:,} left when this turn began" if left else f"is used up, at {tightest.used:,}"
        return Allowance(
            left,
            f"the quota of the {tightest.scope} {tightest.name}, {tightest.limit:,} {_UNITS[meter]} a {tightest.per},"
            f" {use}; it resets at {tightest.resets_at:%Y-%m-%d %H:%M} UTC",
        )

    async def _set(self, request: usage.SetQuota, sender: str) -> Done:
        def decide(state: Directory, user: User) -> Sequence[Event]:
            rights.require(user, "operate")
            if request.scope == "user":
                holder = state.user(request.name).name
            else:
                holder = rights.require_in(user, "operate", state.project_named(request.name)).id
            return [usage.QuotaSet(scope=request.scope, holder=holder, meter=request.meter, quota=request.quota)]

        return await self._directory.change(request, decide)

    async def _report(self, request: usage.GetUsage, sender: str) -> usage.UsageReport:
        state = await self._directory.read()
        asker = rights.asker(state, request.person)
        users = sorted(state.users) if "operate" in rights.permissions(asker, None) else [asker.name]
        holders = [*map(Holder.of, rights.readable(state, asker)), *(Holder.of(state.users[name]) for name in users)]
        return usage.UsageReport(
            usage=tuple(await self._readings(holders, await self._bus.ask(usage.CountSandboxes())))
        )

    async def _use_browser(self, request: usage.UseBrowser, sender: str) -> usage.MinutesLeft:
        if minutes := math.ceil(request.seconds / 60):
            entry, now = f"browser-{request.stretch}", datetime.now(UTC)
            await self._count(entry, "browser_minutes", minutes, now, request.person, request.project_id)
        state = await self._directory.read()
        project = state.projects.get(request.project_id or "")
        allowance = await self.allowance("browser_minutes", state.users.get(request.person), project)
        if not minutes:
            allowance.require()
        return usage.MinutesLeft(minutes=allowance.left)

    async def _count(
        self, entry: str, meter: Meter, amount: int, time: datetime, user: str | None, project: str | None
    ) -> None:
        day = time.astimezone(UTC).date()
        used = usage.UsageCounted(meter=meter, amount=amount, day=day, person=user, project_id=project)
        await self._ledger.count(entry, used)

    async def _readings(self, holders: Sequence[Holder], sandboxes: usage.SandboxCounts | None = None) -> list[Reading]:
        now = datetime.now(UTC)
        used: Counter[tuple[str, str, str, Period | None]] = Counter()
        since = period_of("month", now)[0].date()
        for row in await self._ledger.totals([(each.scope, each.id) for each in holders], since):
            used[row["scope"], row["holder"], row["meter"], "month"] += row["amount"]
            used[row["scope"], row["holder"], row["meter"], "day"] += row["amount"] * (row["day"] >= now.date())
        if sandboxes:
            for scope, counts in (("project", sandboxes.by_project), ("user", sandboxes.by_user)):
                used.update({(scope, holder, "sandboxes", None): count for holder, count in counts.items()})

        def reading(holder: Holder, meter: Meter) -> Reading:
            quota = holder.quotas.get(meter)
            per: Period | None = None if meter == "sandboxes" else quota.per if quota else "month"
            return Reading(
                scope=holder.scope,
                name=holder.name,
                meter=meter,
                used=used[holder.scope, holder.id, meter, per],
                limit=quota.limit if quota else None,
                per=per,
                resets_at=period_of(per, now)[1] if per else None,
            )

        return [reading(holder, meter) for holder in holders for meter in _METERS]


def _limited(meter: Meter, *owners: User | Project | None) -> list[Holder]:
    present: Iterable[User | Project] = filter(None, owners)
    return [Holder.of(owner) for owner in present if meter in owner.quotas]
