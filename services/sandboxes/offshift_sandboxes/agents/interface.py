"""One interface for all agents.

An agent here is a pure translation: lines from its program in, effects out. It does no I/O, and all that it
remembers is in its fields, which the host saves after every batch, so a restarted host picks up mid-turn.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import BaseModel
from pydantic.dataclasses import dataclass as checked_dataclass

from offshift_contracts.boots import McpServer
from offshift_contracts.transcript import TranscriptEvent
from offshift_contracts.values import Failure, Provider, Question

TOOLS_NAME = "offshift"


@dataclass(frozen=True)
class Launch:
    """What an agent's program is started with. Paths and addresses are those inside the sandbox."""

    program: Sequence[str]
    prompt: str
    provider: Provider | None
    model: str | None
    model_url: str
    """The broker's model endpoint: an origin and a path, to which `/v1/messages` and its kin are added."""
    tools_url: str
    """offshift's MCP tools over streamable HTTP."""
    tools_command: Sequence[str]
    """The same tools over standard input and output."""
    instructions: str = ""
    """Added to the agent's own system prompt."""
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    only_tools: bool = False
    """The agent gets offshift's tools and none of its own: no shell and no files."""
    variable_names: Sequence[str] = ()
    """Of its environment, for an agent that passes its MCP servers only those it is told of."""

    @property
    def servers(self) -> dict[str, McpServer]:
        """All the MCP servers that the agent is to have, offshift's own among them."""
        return {**({} if self.only_tools else self.mcp_servers), TOOLS_NAME: McpServer(url=self.tools_url)}


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """Written before the program starts: absolute paths and their text."""


@dataclass(frozen=True)
class Send:
    """Write this line to the program."""

    line: str


@dataclass(frozen=True)
class CloseInput:
    pass


@dataclass(frozen=True)
class Asked:
    """The agent used its own question tool. The prompt pauses when the turn ends."""

    questions: tuple[Question, ...]


@checked_dataclass(frozen=True)
class Finished:
    """The turn is over, and the conversation's files are complete."""

    answer: str = ""
    failure: Failure | None = None


@dataclass(frozen=True)
class StartOver:
    """The saved conversation cannot be resumed. End the program and run the turn again in a new one."""


Effect = TranscriptEvent | Send | CloseInput | Asked | Finished | StartOver


class Agent(BaseModel, validate_assignment=True):
    """One run of an agent's program. If the program stays after a turn, it gets the next turn too.

    Its fields are checked as they are set, or a restarted host could not load what the program put there.
    """

    speaks_lines: ClassVar[bool] = True
    """If not, what the program prints is the transcript, and `read` is never called."""

    conversation_paths: ClassVar[tuple[str, ...]] = ()
    """What a checkpoint saves, relative to the sandbox's home."""

    start_up_files: ClassVar[tuple[str, ...] | None] = None
    """For a program that can start before its prompt is known: files, in workspace or home, that have it run code."""

    conversation: str | None = None
    """The conversation to resume. Set it as soon as the program names one."""

    @abstractmethod
    def command(self, launch: Launch) -> Command: ...

    def warm_up(self) -> Iterable[Effect]:
        """What a program that has started ahead can do before its prompt."""
        return []

    @abstractmethod
    def begin(self, launch: Launch) -> Iterable[Effect]:
        """Start a turn with `launch.prompt`, on a program that has just started or has finished a turn."""

    @abstractmethod
    def read(self, line: str) -> Iterable[Effect]:
        """One line of standard output. It may hold anything: the host reports an exception and goes on."""

    @abstractmethod
    def exited(self, status: int, stderr: str) -> Finished | StartOver:
        """The program ended mid-turn, with this exit status (negative for a signal) and end of standard error."""
