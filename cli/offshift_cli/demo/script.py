"""What the scripted model can be told to do, and which step comes next."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Think:
    text: str


@dataclass(frozen=True)
class Run:
    """Run a command with the agent's own shell tool."""

    command: str


@dataclass(frozen=True)
class Call:
    """Call a tool by name: `mcp__SERVER__TOOL` for one over MCP, or just `ask` and its kin for offshift's own."""

    tool: str
    arguments: Mapping[str, Any] | str


@dataclass(frozen=True)
class MakePlan:
    """Use the agent's own planning tool: each step's text and its status."""

    steps: Mapping[str, str]


@dataclass(frozen=True)
class Choose:
    """Use the agent's own question tool. OpenCode has none."""

    question: str
    choices: Sequence[str]


@dataclass(frozen=True)
class Refuse:
    """End the turn with these words, marked as a refusal."""

    text: str


@dataclass(frozen=True)
class RunOn:
    """End the reply with these words, marked as cut off at the limit of tokens."""

    text: str


@dataclass(frozen=True)
class EndTurn:
    """Follows a `Say`. The steps after it answer the next prompt that has no marker, such as a pause's answers."""


@dataclass
class Fail:
    """Answer with this HTTP status so many times, then go on."""

    status: int
    times: int = 1


@dataclass
class Drop:
    """Close the connection partway through `PARTIAL_TEXT` so many times, then go on."""

    times: int = 1


@dataclass(frozen=True)
class Hang:
    """Set `reached`, then answer nothing until `released` is set."""

    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)


PARTIAL_TEXT = "This reply breaks o"

ToolStep = Run | Call | MakePlan | Choose
Step = Say | Think | Refuse | RunOn | EndTurn | ToolStep | Fail | Drop | Hang


class Entry(NamedTuple):
    """One part of the conversation that an agent sent. For a `call`, the text is its id."""

    role: Literal["user", "assistant", "call", "result"]
    text: str


@dataclass(frozen=True)
class Script:
    number: int
    marker: str
    steps: Sequence[Step]

    def call_prefix(self, position: int) -> str:
        return f"call_{self.number}_{position}_"

    def position(self, since_marker: Sequence[Entry]) -> int:
        """Where the conversation has got to. Only it is consulted, so many sessions can follow one script."""
        position = 0
        for entry in since_marker:
            reply = self.reply(position)
            after = position + len(reply)
            match reply[-2:]:
                case [Say(text), EndTurn()] if entry.role == "assistant" and entry.text.endswith(text):
                    position = after
                case _ if entry.role == "call" and entry.text.startswith(self.call_prefix(position)):
                    position = after
        return position

    def reply(self, position: int) -> Sequence[Step]:
        """The steps of one model request: up to a tool call or a turn's end."""
        for end in range(position, len(self.steps)):
            if isinstance(self.steps[end], ToolStep | Refuse | RunOn | EndTurn):
                return self.steps[position : end + 1]
        return self.steps[position:]
