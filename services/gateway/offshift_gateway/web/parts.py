"""What the pages are made with."""

from typing import NamedTuple

from offshift_chassis.bus import Bus
from offshift_contracts.values import BUILT_IN_AGENTS
from offshift_gateway.permits import RightsChanges
from offshift_gateway.preview.serving import Previews
from offshift_gateway.settings import GatewaySettings
from offshift_gateway.watching import Watching


class Parts(NamedTuple):
    bus: Bus
    watching: Watching
    settings: GatewaySettings
    rights_changes: RightsChanges
    previews: Previews


def agent_options(parts: Parts, *, with_shell: bool = False) -> list[tuple[str, str]]:
    names = dict.fromkeys((*BUILT_IN_AGENTS, *parts.settings.agents))
    return [(name, name) for name in names if with_shell or name != "shell"]
