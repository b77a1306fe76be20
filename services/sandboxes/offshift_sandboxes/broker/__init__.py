"""A sandbox's only way out: a proxy for allowed hosts, the model endpoint, and offshift's own tools."""

from offshift_sandboxes.broker.guest import Guest
from offshift_sandboxes.broker.server import Broker
from offshift_sandboxes.broker.upstream import Upstream

__all__ = ["Broker", "Guest", "Upstream"]
