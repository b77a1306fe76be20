"""The sandbox hosts of a deployment: which there are, which take work, and what each may ask for."""

from datetime import datetime
from typing import Generic, Literal

from pydantic import Field

from offshift_contracts.ids import Id
from offshift_contracts.message import Done, Reply, ReplyT, Request, Tagged

REPORT_SECONDS = 20


class HostsRequest(Request[ReplyT], Generic[ReplyT]):
    topic = "sessions"


class HostView(Reply):
    host: Id
    machine: str = Field(description="What its machine calls itself.")
    status: Literal["ready", "full", "draining", "drained", "silent"]
    capacity: int
    sandboxes: int = Field(description="Those leased to it, idle or not.")
    busy: int
    heard_at: datetime


class HostList(Reply):
    hosts: tuple[HostView, ...]


class ListHosts(HostsRequest[HostList]):
    person: Id


class DrainHost(HostsRequest[HostView]):
    """A draining host takes no new sandbox, and ends each of its own once that is idle."""

    person: Id
    host: Id
    draining: bool


class HostOrders(Reply):
    draining: bool
    disabled: bool = Field(default=False, description="Whether execution is, so that no sandbox is booted ahead.")


class ReportHost(HostsRequest[HostOrders]):
    host: Id
    machine: str = Field(max_length=255)
    capacity: int = Field(gt=0, lt=2**31)


class WholeHostRequest(Request[ReplyT], Generic[ReplyT]):
    """Sent to one host, and about none of its sandboxes."""

    topic = "host"


class WakeHost(WholeHostRequest[Done]):
    """Its orders have changed: report now."""


class VetHostRequest(HostsRequest[Done]):
    """Refused as `fenced` unless what the host has asked for belongs to a session that is leased to it."""

    host: Id
    request: Tagged
