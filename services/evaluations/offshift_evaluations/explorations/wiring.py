"""Wires explorations into the evaluations service."""

from offshift_evaluations.explorations.dispatch import Dispatcher
from offshift_evaluations.explorations.errands import EXPLORER
from offshift_evaluations.explorations.explorations import Explorations
from offshift_evaluations.explorations.handlers import ExplorationRequests
from offshift_evaluations.explorations.tools import ExplorerTools
from offshift_evaluations.shared import Shared


async def start_explorations(shared: Shared) -> Explorations:
    """Call it before `bus.serve`."""
    explorations = Explorations(shared)
    await explorations.start()
    dispatcher = Dispatcher(shared, explorations)
    shared.toolboxes.add(EXPLORER, ExplorerTools(shared, explorations, dispatcher))
    ExplorationRequests(shared, explorations).register()
    await dispatcher.start()
    return explorations
