"""What the parts of this service share."""

from dataclasses import dataclass

from offshift_chassis.bus import Bus
from offshift_chassis.log import Logs
from offshift_chassis.outbox import Outbox
from offshift_chassis.tasks import Tasks
from offshift_evaluations.scenarios.library import Library
from offshift_evaluations.toolboxes import Toolboxes


@dataclass(frozen=True)
class Shared:
    bus: Bus
    tasks: Tasks
    logs: Logs
    outbox: Outbox
    library: Library
    toolboxes: Toolboxes
