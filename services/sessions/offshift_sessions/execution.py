"""The operator's switch that disables execution. It has a log of its own."""

from offshift_chassis.store import Store
from offshift_contracts.events import ExecutionSwitched
from offshift_contracts.message import Event, Stamp
from offshift_contracts.views import ExecutionView

# No session can have this id.
LOG = "operator_execution"


def evolve(state: ExecutionView, event: Event, stamp: Stamp) -> ExecutionView:
    assert isinstance(event, ExecutionSwitched)
    return ExecutionView(disabled=event.disabled, reason=event.reason)


class ExecutionSwitch:
    def __init__(self, store: Store[ExecutionView]) -> None:
        self._store = store
        self._view = ExecutionView()

    @property
    def why_disabled(self) -> str | None:
        if not self._view.disabled:
            return None
        return "an operator has disabled execution" + (f": {self._view.reason}" if self._view.reason else "")

    async def refresh(self) -> ExecutionView:
        """Another replica may have flipped it."""
        self._view = (await self._store.read(LOG)).state
        return self._view

    async def flip(self, person: str, wanted: ExecutionView) -> ExecutionView:
        switched = ExecutionSwitched(disabled=wanted.disabled, reason=wanted.reason)
        await self._store.execute(
            LOG, lambda state, now: [] if state == wanted else [switched], actor=person, cause="switch_execution"
        )
        return await self.refresh()
