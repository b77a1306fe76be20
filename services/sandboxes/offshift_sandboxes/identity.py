"""Which host this is, and where it keeps its sandboxes."""

from pathlib import Path

from offshift_chassis.home import kept_secret, state_directory
from offshift_contracts.ids import derived_id, new_id


def host_id() -> str:
    """A host is a state directory. A copy of one, at another path, is another host."""
    return derived_id(kept_secret("sandbox-host", new_id), str(state_directory().resolve()))


def host_directory() -> Path:
    return state_directory() / "sandboxes"


def live_directory() -> Path:
    return host_directory() / "live"


def spares_directory() -> Path:
    return host_directory() / "spares"
