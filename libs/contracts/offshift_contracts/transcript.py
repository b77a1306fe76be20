"""What an agent does, in one vocabulary for all agents. These events are bulky and change no state."""

from typing import Any

from pydantic import Field

from offshift_contracts.message import Event, Model


class TranscriptEvent(Event):
    topic = "transcript"

    parent: str | None = Field(default=None, description="The tool call of the sub-agent that this comes from.")


class Text(TranscriptEvent):
    """The agent's words. Neighbouring events are pieces of one text: join them with nothing between."""

    text: str


class Thought(TranscriptEvent):
    """The agent's reasoning, in pieces like `Text`."""

    text: str


class ToolCall(TranscriptEvent):
    """The agent has called a tool."""

    call: str
    tool: str
    title: str = Field(description="One line for a person, such as the command or the file's path.")
    input: dict[str, Any] = {}


class ToolResult(TranscriptEvent):
    """What the tool call with the same `call` returned."""

    call: str
    text: str
    failed: bool = False


class PlanStep(Model):
    text: str
    status: str = Field(description="pending, in_progress or completed")


class Plan(TranscriptEvent):
    """The agent's whole plan, replacing the one before."""

    steps: tuple[PlanStep, ...]


class Output(TranscriptEvent):
    """A piece of what a boot step or the shell agent printed."""

    stream: str = Field(description="stdout or stderr")
    text: str
