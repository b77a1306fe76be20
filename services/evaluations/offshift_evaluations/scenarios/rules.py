"""What the log of a project's scenarios adds up to, and how it may change. Pure."""

from collections.abc import Collection, Sequence
from http import HTTPStatus

from offshift_contracts.message import Event, Model, Stamp
from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import (
    MOST_SCENARIOS,
    SCENARIOS_BYTES,
    Imported,
    KeptScenario,
    Scenario,
    ScenariosChanged,
    keys_of,
)

REMEMBERED_REQUESTS = 1000


class Shelf(Model):
    kept: dict[str, KeptScenario] = {}
    requests: dict[str, Imported] = {}
    """What the latest requests changed."""

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        return tuple(kept.scenario for kept in self.kept.values())


def evolve(state: Shelf, event: Event, stamp: Stamp) -> Shelf:
    if not isinstance(event, ScenariosChanged):
        raise LookupError(f"the log of a project's scenarios cannot hold {event.message_type}")
    kept = {key: each for key, each in state.kept.items() if key not in event.removed}
    for scenario in event.set:
        kept[scenario.key] = KeptScenario(scenario=scenario, source=event.source, set_by=stamp.actor, set_at=stamp.time)
    done = Imported(
        added=tuple(key for key in keys_of(event.set) if key not in state.kept),
        changed=tuple(key for key in keys_of(event.set) if key in state.kept),
        removed=event.removed,
    )
    requests = dict([*state.requests.items(), (event.request, done)][-REMEMBERED_REQUESTS:])
    return Shelf(kept=kept, requests=requests)


def change(
    state: Shelf,
    request: str,
    source: str,
    scenarios: Sequence[Scenario],
    *,
    replace: bool = False,
    removed: Collection[str] = (),
) -> list[Event]:
    if request in state.requests:
        return []
    if missing := [key for key in removed if key not in state.kept]:
        raise Refusal("scenario_not_found", f"there is no scenario {missing[0]}", HTTPStatus.NOT_FOUND)
    before = {scenario.key: scenario for scenario in state.scenarios}
    different = tuple(scenario for scenario in scenarios if before.get(scenario.key) != scenario)
    if not replace and (taken := [key for key in keys_of(different) if key in before]):
        detail = f"other scenarios have these keys: {', '.join(taken[:10])}; choose new keys, or replace them"
        raise Refusal("scenario_exists", detail, HTTPStatus.CONFLICT)
    after = before | {scenario.key: scenario for scenario in different}
    _check_fits([scenario for key, scenario in after.items() if key not in removed])
    if not (different or removed):
        return []
    return [ScenariosChanged(request=request, source=source, set=different, removed=tuple(removed))]


def _check_fits(scenarios: Sequence[Scenario]) -> None:
    if len(scenarios) > MOST_SCENARIOS:
        detail = f"that makes {len(scenarios):,} scenarios, and a project may have {MOST_SCENARIOS:,}"
        raise Refusal("too_many_scenarios", detail)
    size = sum(len(scenario.model_dump_json(exclude_defaults=True).encode()) for scenario in scenarios)
    if size > SCENARIOS_BYTES:
        detail = f"that makes {size:,} bytes of scenarios as JSON, and a project may have {SCENARIOS_BYTES:,}"
        raise Refusal("too_many_scenarios", detail)
