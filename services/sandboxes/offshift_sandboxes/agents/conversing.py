"""What the agents that speak JSON lines have in common."""

import json
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from pydantic_core import from_json

from offshift_chassis.json_size import has_more_values
from offshift_contracts.limits import EVENT_TEXT_CHARACTERS, QUESTIONS_PER_PAUSE
from offshift_contracts.transcript import Plan, PlanStep, Text, Thought, ToolCall, TranscriptEvent
from offshift_contracts.values import Cause, Question
from offshift_sandboxes.agents.endings import describe_exit, failed
from offshift_sandboxes.agents.interface import Agent, Asked, Effect, Finished, Send, StartOver

Json = dict[str, Any]
Said = Literal["text", "thought"]

MADE_UP_KEY = "offshift-broker-adds-the-key"
# A file, since one argument holds only 128 KiB.
INSTRUCTIONS_FILE = "/tmp/offshift-instructions.md"
MODEL_RETRIES = 6
QUESTIONS_SENT = "Your questions were sent. End your turn now; the answers come as the next message."
TITLE_CHARACTERS = 200
# Parsing holds the event loop, which other sandboxes share.
LINE_VALUES = 1_000_000
TITLE_FIELDS = ("command", "file_path", "filePath", "pattern", "path", "url", "query", "description")
BROWSER_TITLE_FIELDS = ("name", "label", "key", "value")
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)


def send(message: Json) -> Send:
    return Send(json.dumps(message, separators=(",", ":")))


def as_text(prompt: str) -> str:
    """Agents take a leading slash for a command of their own, and may end the turn without asking the model."""
    return f"The request:\n{prompt}" if prompt.lstrip().startswith("/") else prompt


def tool_call(call: str, tool: str, arguments: Any, title: str = "", parent: str | None = None) -> ToolCall:
    given = arguments if isinstance(arguments, dict) else {}
    fields = (*TITLE_FIELDS, *BROWSER_TITLE_FIELDS)
    title = title or next((given[name] for name in fields if isinstance(given.get(name), str)), tool)
    line = title.strip().partition("\n")[0][:TITLE_CHARACTERS]
    shown = line if line == title.strip() else f"{line}…"
    return ToolCall(call=call, tool=tool, title=shown, input=given, parent=parent)


def plan(entries: Iterable[Json], parent: str | None = None) -> Plan:
    steps = (PlanStep(text=entry["content"], status=entry["status"]) for entry in entries)
    return Plan(steps=tuple(steps), parent=parent)


def text_of(content: Any) -> str:
    """The text in a string, or in a list of content blocks as Anthropic, MCP and ACP all shape them."""
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", f"[{block.get('type')}]") for block in content or ())


def ending_in(message: Any, read: Callable[[Json], Effect]) -> Effect:
    """No other line would end the turn, so one that cannot be read fails it."""
    try:
        return read(message)
    except MISSHAPEN as fault:
        return failed(Cause.AGENT_FAILED, f"The agent's result cannot be read: {fault!r}")


def _unless_oversized(effect: Effect) -> Effect:
    """The host cuts an event's text and input. A plan or a name cannot be cut."""
    uncut = effect.model_dump_json(exclude={"text", "input"}) if isinstance(effect, TranscriptEvent) else ""
    if len(uncut) > EVENT_TEXT_CHARACTERS:
        return Text(text=f"\n[cut: a plan or a name of over {EVENT_TEXT_CHARACTERS:,} characters]\n")
    return effect


def _questions_last(effects: Iterable[Effect]) -> Iterator[Effect]:
    questions = []
    for effect in effects:
        if isinstance(effect, Asked):
            questions.append(effect)
        else:
            yield effect
    yield from questions


class Conversing(Agent):
    started: bool = False
    """The program has spoken its protocol."""

    last_passage: int | None = None
    """Its checksum: a retried model request may bring the same passage again."""

    last_said: Said | None = None
    """What the transcript ends with, so that the next passage of that kind is set apart from it."""

    questions_asked: int = 0

    @abstractmethod
    def handle(self, message: Json) -> Iterable[Effect]: ...

    def read(self, line: str) -> Iterator[Effect]:
        # Wrappers and start-up files print banners, which are no part of the protocol.
        if line.lstrip().startswith("{"):
            if len(line) > LINE_VALUES and has_more_values(line.encode(), LINE_VALUES):
                raise ValueError(f"a message may have {LINE_VALUES:,} values")
            # Questions go last: if the host refuses them, the program has still had its reply.
            for effect in _questions_last(self.handle(from_json(line))):
                if isinstance(effect, ToolCall | Finished):
                    self.last_said = self.last_passage = None
                yield _unless_oversized(effect) if len(line) > EVENT_TEXT_CHARACTERS else effect

    def exited(self, status: int, stderr: str) -> Finished | StartOver:
        if self.started:
            return failed(Cause.AGENT_CRASHED, describe_exit("The agent", status, stderr))
        if self.conversation:
            return StartOver()
        return failed(Cause.AGENT_START_FAILED, describe_exit("The agent did not start. It", status, stderr))

    def passage(self, kind: Said, text: str, parent: str | None = None) -> Iterator[Effect]:
        """A whole passage of words or reasoning."""
        checksum = zlib.crc32(text.encode())
        if text and checksum != self.last_passage:
            self.last_passage = checksum
            yield self.piece(kind, text, is_first=True, parent=parent)

    def piece(self, kind: Said, text: str, is_first: bool, parent: str | None = None) -> Effect:
        gap = "\n\n" if is_first and self.last_said == kind else ""
        self.last_said = kind
        return (Text if kind == "text" else Thought)(text=gap + text, parent=parent)

    def asked(self, questions: Iterable[Mapping[str, Any]]) -> Asked:
        """Questions from Claude Code's or Codex's own tool, which shape them alike."""
        converted = []
        for question in list(questions)[:QUESTIONS_PER_PAUSE]:
            self.questions_asked += 1
            options = (question.get("options") or [])[:50]
            listed = [": ".join(filter(None, [option["label"], option.get("description")])) for option in options]
            several = ["Name all that apply."] if question.get("multiSelect") else []
            is_choice = bool(options) and not several
            converted.append(
                Question(
                    name=f"question_{self.questions_asked}",
                    kind="secret" if question.get("isSecret") else "choice" if is_choice else "text",
                    text="\n".join([question["question"] or "?", *(f"- {line}" for line in listed), *several])[:10_000],
                    choices=tuple(option["label"][:1000] for option in options) if is_choice else (),
                )
            )
        return Asked(tuple(converted))
