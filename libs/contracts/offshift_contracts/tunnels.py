"""Connections into a sandbox, carried by the bus, since a sandbox host has nothing else.

After `OpenTunnel`, each side publishes frames: `FRAME`, then bytes. None is repeated, so a lost one ends the tunnel.
"""

import struct
from enum import IntEnum
from typing import Literal

from pydantic import Field

from offshift_contracts.hosting import HostRequest
from offshift_contracts.ids import Id
from offshift_contracts.message import Done

Kind = Literal["app", "proxy"]
SENDERS: dict[Kind, frozenset[str]] = {
    "app": frozenset({"browser", "evaluations", "gateway"}),
    "proxy": frozenset({"browser"}),
}
OPENERS = frozenset().union(*SENDERS.values())
APP_UNREACHABLE = "app_unreachable"

# The sender's state, how many bytes it sent before this frame, and how many of the other side's it has passed on.
FRAME = struct.Struct("!BQQ")
# A side may be this far ahead of what the other has passed on.
WINDOW_BYTES = 512 * 1024


class State(IntEnum):
    OPEN = 0
    SENT_ALL = 1
    CLOSED = 2


class OpenTunnel(HostRequest[Done]):
    """Refused with 409 `sandbox_not_ready`, or 502 `app_unreachable`. The asker checks its person's rights itself."""

    tunnel: Id
    kind: Kind = Field(description="To the app's port, or to the HTTP proxy for the sandbox's browser.")
    passwords: tuple[str, ...] = Field(
        default=(), repr=False, description="What the app may be sent, and so may print. The host masks them first."
    )


def subject(sender: str, receiver: str, tunnel: str) -> str:
    """`receiver` is the name of the service that opened it, or `subjects.host`."""
    return f"offshift.{sender}.tunnel.{receiver}.{tunnel}"
