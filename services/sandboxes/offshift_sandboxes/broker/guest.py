"""What a broker needs to know of its sandbox, and what it tells."""

import socket
from collections.abc import Sequence
from typing import Any, Protocol

from offshift_chassis.scrub import Scrubber
from offshift_contracts.access import ModelAccess
from offshift_contracts.tools import Tool, ToolReply
from offshift_contracts.values import Question


class LentTools(Protocol):
    """Both methods may raise a `Refusal`."""

    @property
    def are_all(self) -> bool:
        """Whether they take the place of `ask`."""

    async def list(self) -> Sequence[Tool]: ...

    async def call(self, tool: str, arguments: dict[str, Any]) -> ToolReply: ...


class Guest(Protocol):
    """A `host` is in lower case: `name` for ports 80 and 443, and `name:port` for others.

    The sandbox decides how often each method is called, so none may do unbounded work or keep all that it is told.
    """

    @property
    def model(self) -> ModelAccess | None: ...

    @property
    def scrubber(self) -> Scrubber: ...

    @property
    def lent_tools(self) -> LentTools: ...

    def control(self, connection: socket.socket) -> None:
        """Take over a non-blocking connection whose first byte, already read, was `CONTROL_CHANNEL`."""

    async def may_reach(self, host: str) -> bool: ...

    def reached(self, host: str) -> None: ...

    def refused(self, host: str, reason: str) -> None: ...

    def model_refusal(self) -> str | None:
        """Asked once before each request that costs tokens. Words refuse it."""

    def model_used(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> None:
        """Told before the agent sees the reply's end. Cached tokens are part of the input."""

    def model_failed(self, status: int | None, message: str) -> None:
        """A request that costs tokens went wrong, and not because the sandbox hung up."""

    def ask(self, questions: Sequence[Question]) -> None:
        """May raise `ValueError`, with words for the agent."""
