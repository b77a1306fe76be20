"""Any agent that speaks the Agent Client Protocol."""

from collections.abc import Generator, Iterable, Iterator
from typing import ClassVar

from offshift_contracts.boots import McpServer
from offshift_contracts.limits import ANSWER_CHARACTERS
from offshift_contracts.transcript import ToolResult
from offshift_contracts.values import Cause
from offshift_sandboxes.agents.conversing import Json, Said, as_text, plan, text_of, tool_call
from offshift_sandboxes.agents.endings import failed
from offshift_sandboxes.agents.interface import TOOLS_NAME, Command, Effect, Finished, Launch, StartOver
from offshift_sandboxes.agents.rpc import RpcAgent
from offshift_supervisor import layout

PROTOCOL_VERSION = 1
OPEN_CALLS = 200
EARLY_STOPS = {
    "refusal": (Cause.AGENT_REFUSED, "The agent refused to go on."),
    "max_tokens": (Cause.AGENT_FAILED, "The agent stopped at its limit of tokens."),
    "max_turn_requests": (Cause.AGENT_FAILED, "The agent stopped at its limit of model requests."),
}


class Acp(RpcAgent):
    is_configurable: ClassVar[bool] = False
    """Whether `command` sets the system prompt and the agent's own tools, which the protocol cannot."""

    servers: dict[str, McpServer] = {}
    tools_command: tuple[str, ...] = ()

    answer: str = ""
    """The words since the last tool call."""

    message_id: str | None = None

    unreported_calls: dict[str, Json] = {}
    """Tool calls that were announced before their input was known."""

    def command(self, launch: Launch) -> Command:
        return Command(launch.program, {"OFFSHIFT_MODEL": launch.model} if launch.model else {})

    def begin(self, launch: Launch) -> Iterable[Effect]:
        if launch.only_tools and not self.is_configurable:
            return [failed(Cause.AGENT_START_FAILED, "ACP has no way to leave this agent without its own tools.")]
        if self.started:
            return [self._prompt(launch.prompt)]
        self.held_prompt = launch.prompt
        if launch.instructions and not self.is_configurable and not self.conversation:
            self.held_prompt = f"{launch.instructions}\n\n{launch.prompt}"
        self.servers, self.tools_command = launch.servers, tuple(launch.tools_command)
        return [self.request("initialize", {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}})]

    def _prompt(self, text: str) -> Effect:
        self.answer, self.unreported_calls = "", {}
        prompt = [{"type": "text", "text": as_text(text)}]
        return self.request("session/prompt", {"sessionId": self.conversation, "prompt": prompt})

    def answered(self, method: str, result: Json) -> Iterator[Effect]:
        if method == "initialize":
            yield self._open(result)
        elif method == "session/prompt":
            yield self.ending(result["stopReason"])
        else:
            yield self._prompt(self.opened(self.conversation or str(result["sessionId"])))

    def _open(self, greeting: Json) -> Effect:
        if (version := greeting["protocolVersion"]) != PROTOCOL_VERSION:
            return failed(Cause.AGENT_START_FAILED, f"The agent speaks ACP {version}, not {PROTOCOL_VERSION}.")
        offers = greeting.get("agentCapabilities") or {}
        servers = self.servers
        if not (offers.get("mcpCapabilities") or {}).get("http"):
            commands = {name: server for name, server in servers.items() if not server.url}
            servers = {**commands, TOOLS_NAME: McpServer(command=self.tools_command)}
        session = {"cwd": layout.WORKSPACE, "mcpServers": [_server(name, server) for name, server in servers.items()]}
        if not self.conversation:
            return self.request("session/new", session)
        if (offers.get("sessionCapabilities") or {}).get("resume") is not None:
            return self.request("session/resume", {"sessionId": self.conversation, **session})
        if offers.get("loadSession"):
            return self.request("session/load", {"sessionId": self.conversation, **session})
        return StartOver()

    def ending(self, stop_reason: str) -> Finished:
        answer, self.answer = self.answer, ""
        if stop_reason == "end_turn":
            return Finished(answer)
        cause, reason = EARLY_STOPS.get(stop_reason, (Cause.AGENT_FAILED, f"The agent stopped: {stop_reason}."))
        return failed(cause, answer if answer and cause == Cause.AGENT_REFUSED else f"{reason}\n{answer}")

    def serve(self, method: str, params: Json) -> Generator[Effect, None, Json | None]:
        if method != "session/request_permission":
            return None
        yield from self._tool(params["toolCall"], running=True)
        allowing = [option for option in params["options"] if option["kind"].startswith("allow")]
        if not allowing:
            return {"outcome": {"outcome": "cancelled"}}
        return {"outcome": {"outcome": "selected", "optionId": allowing[0]["optionId"]}}

    def notified(self, method: str, params: Json) -> Iterator[Effect]:
        # Outside a prompt, updates are history that `session/load` replays.
        if method != "session/update" or self.awaited != "session/prompt":
            return
        yield from self.updated(params["update"])

    def updated(self, update: Json) -> Iterator[Effect]:
        match update["sessionUpdate"]:
            case "agent_message_chunk" | "agent_thought_chunk" as name:
                kind: Said = "text" if name == "agent_message_chunk" else "thought"
                if text := text_of([update["content"]]):
                    is_first = update.get("messageId") != self.message_id
                    self.message_id = update.get("messageId")
                    if is_first:
                        self.answer = ""
                    if kind == "text":
                        self.answer = (self.answer + text)[:ANSWER_CHARACTERS]
                    yield from self.chunk(kind, text, is_first)
            case "tool_call":
                self.answer = ""
                name = update.get("name") or update.get("kind") or "other"
                self.unreported_calls[str(update["toolCallId"])] = {"tool": str(name)}
                yield from self._tool(update, running=len(self.unreported_calls) > OPEN_CALLS)
            case "tool_call_update":
                yield from self._tool(update)
            case "plan":
                yield plan(update["entries"])

    def chunk(self, kind: Said, text: str, is_first: bool) -> Iterator[Effect]:
        yield self.piece(kind, text, is_first)

    def _tool(self, update: Json, running: bool = False) -> Iterator[Effect]:
        call, status = str(update["toolCallId"]), update.get("status") or "pending"
        if (known := self.unreported_calls.get(call)) is not None:
            if title := update.get("title"):
                known["title"] = str(title)
            if (arguments := update.get("rawInput")) or running or status != "pending":
                del self.unreported_calls[call]
                title = known.get("title", "")
                yield tool_call(call, known["tool"], arguments, "" if title == known["tool"] else title)
        if status in ("completed", "failed"):
            yield ToolResult(call=call, text=_tool_output(update), failed=status == "failed")


def _server(name: str, server: McpServer) -> Json:
    if server.url:
        return {"name": name, "type": "http", "url": server.url, "headers": []}
    return {"name": name, "command": server.command[0], "args": server.command[1:], "env": []}


def _tool_output(update: Json) -> str:
    text = text_of([part["content"] for part in update.get("content") or () if part["type"] == "content"])
    raw = update.get("rawOutput")
    return text or (raw if isinstance(raw, str) else "")
