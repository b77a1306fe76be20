"""The logs of the projects' scenarios."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from offshift_chassis.bus import Bus
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.store import Store
from offshift_contracts.message import Event
from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import Scenario
from offshift_evaluations.access import scrubbed
from offshift_evaluations.scenarios import rules
from offshift_evaluations.scenarios.rules import Shelf

LOG_PREFIX = "scenarios_"


class Library:
    """Its callers check the person's rights."""

    def __init__(self, logs: Logs, outbox: Outbox, bus: Bus) -> None:
        self._bus, self._store = bus, Store(logs, outbox, bus, Shelf(), rules.evolve)

    async def start(self) -> None:
        await self._store.start()

    async def read(self, project_id: str) -> Shelf:
        return (await self._store.read(LOG_PREFIX + project_id)).state

    async def add(
        self, project_id: str, scenarios: Sequence[Scenario], *, person: str, request: str, source: str
    ) -> None:
        """All or none. An equal scenario or a repeated `request` changes nothing; a taken key is refused."""
        await self.refuse_secrets(project_id, scenarios)
        await self.decide(
            project_id, lambda shelf: rules.change(shelf, request, source, scenarios), actor=person, cause=source
        )

    async def decide(
        self, project_id: str, command: Callable[[Shelf], Sequence[Event]], *, actor: str, cause: str
    ) -> Shelf:
        log = LOG_PREFIX + project_id
        return (await self._store.execute(log, lambda shelf, now: command(shelf), actor=actor, cause=cause)).state

    async def refuse_secrets(self, project_id: str, scenarios: Sequence[Scenario]) -> None:
        """Scenarios are shown, exported and committed. Masking a secret would leave one that cannot work."""
        texts = ["\n".join(_texts_in(scenario.plain())) for scenario in scenarios]
        clean = await scrubbed(self._bus, project_id, texts)
        for number, (text, cleaned) in enumerate(zip(texts, clean, strict=True), 1):
            if text != cleaned:
                raise Refusal("secret_in_scenario", f"scenario {number} holds one of the project's secrets")


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
