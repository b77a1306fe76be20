"""Where a session's sandbox is, for the services that reach into it."""

from pydantic import Field

from offshift_contracts.events import SessionSpec
from offshift_contracts.ids import Id
from offshift_contracts.message import Reply, Request

NOT_READY = "sandbox_not_ready"


class Place(Reply):
    session: Id
    sandbox: Id
    host: Id
    port: int | None = Field(description="Where its app answers, if the boot started one.")
    spec: SessionSpec
    sender: Id = Field(description="Whom the sandbox works for, or last did.")


class PlacesRequest(Request[Place]):
    topic = "sessions"


class FindSandbox(PlacesRequest):
    """Refused with 409 `sandbox_not_ready` unless it is ready. The asker checks its person's rights itself."""

    session: Id
    keep: bool = Field(default=False, description="It is in use, so its idle time starts again.")
