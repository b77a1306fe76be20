"""Claude Code, through its stream-json interface."""

import json
from collections.abc import Iterable, Iterator
from typing import ClassVar

from offshift_contracts.boots import McpServer
from offshift_contracts.transcript import ToolResult
from offshift_contracts.values import Cause
from offshift_sandboxes.agents.conversing import (
    INSTRUCTIONS_FILE,
    MADE_UP_KEY,
    MODEL_RETRIES,
    QUESTIONS_SENT,
    Conversing,
    Json,
    as_text,
    ending_in,
    plan,
    send,
    text_of,
    tool_call,
)
from offshift_sandboxes.agents.endings import failed
from offshift_sandboxes.agents.interface import Command, Effect, Finished, Launch, StartOver

# These start turns that nobody prompted, or move the work out of the workspace.
UNSUITED_TOOLS = ("ScheduleWakeup", "CronCreate", "Monitor", "Workflow", "EnterWorktree")


def _server(server: McpServer) -> Json:
    if server.url:
        return {"type": "http", "url": server.url}
    return {"command": server.command[0], "args": server.command[1:]}


class Claude(Conversing):
    conversation_paths: ClassVar[tuple[str, ...]] = (".claude/projects",)
    start_up_files: ClassVar[tuple[str, ...] | None] = (
        *(".claude/settings.json", ".claude/settings.local.json", ".claude/plugins", ".claude.json", ".mcp.json"),
    )

    def command(self, launch: Launch) -> Command:
        servers = {name: {**_server(server), "alwaysLoad": True} for name, server in launch.servers.items()}
        argv = [
            *launch.program,
            "--print",
            "--verbose",
            "--input-format=stream-json",
            "--output-format=stream-json",
            "--permission-mode=bypassPermissions",
            "--permission-prompt-tool=stdio",
            f"--disallowedTools={','.join(UNSUITED_TOOLS)}",
            f"--mcp-config={json.dumps({'mcpServers': servers})}",
        ]
        if launch.instructions:
            argv.append(f"--append-system-prompt-file={INSTRUCTIONS_FILE}")
        if launch.only_tools:
            # The repository's own settings could add hooks and servers, which run commands.
            argv += ["--tools=", "--setting-sources=", "--strict-mcp-config", "--disable-slash-commands"]
        if launch.model:
            argv.append(f"--model={launch.model}")
        if self.conversation:
            argv.append(f"--resume={self.conversation}")
        environment = {
            "ANTHROPIC_BASE_URL": launch.model_url,
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": str(MODEL_RETRIES),
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            # The conversation is on disk before a turn's result is printed.
            "CLAUDE_CODE_EAGER_FLUSH": "1",
            # The planning tool that sends the whole plan each time.
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
            "CLAUDE_CODE_ENABLE_TASKS": "0",
            "IS_SANDBOX": "1",
        }
        return Command(argv, environment, {INSTRUCTIONS_FILE: launch.instructions})

    def warm_up(self) -> Iterable[Effect]:
        # To measure its context it builds the system prompt and the tools, which its first turn would wait for.
        requests = ({"subtype": "initialize"}, {"subtype": "get_context_usage", "detail": "summary"})
        return [send({"type": "control_request", "request_id": each["subtype"], "request": each}) for each in requests]

    def begin(self, launch: Launch) -> Iterable[Effect]:
        return [send({"type": "user", "message": {"role": "user", "content": as_text(launch.prompt)}})]

    def handle(self, message: Json) -> Iterator[Effect]:
        match message:
            case {"type": "system", "subtype": "init", "session_id": str(conversation)}:
                self.started, self.conversation = True, conversation
            case {"type": "assistant", "message": {"content": list(blocks)}} if not message.get("error"):
                for block in blocks:
                    yield from self._assistant(block, message.get("parent_tool_use_id"))
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if block["type"] == "tool_result":
                        yield ToolResult(
                            call=block["tool_use_id"],
                            text=text_of(block.get("content")),
                            failed=bool(block.get("is_error")),
                            parent=message.get("parent_tool_use_id"),
                        )
            case {"type": "control_request", "request_id": request_id, "request": dict(request)}:
                yield from self._control(request_id, request)
            case {"type": "result"}:
                yield ending_in(message, self._result)

    def _assistant(self, block: Json, parent: str | None) -> Iterator[Effect]:
        match block:
            case {"type": "text", "text": text}:
                yield from self.passage("text", text, parent)
            case {"type": "thinking", "thinking": text}:
                yield from self.passage("thought", text, parent)
            case {"type": "tool_use", "id": call, "name": tool, "input": arguments}:
                yield tool_call(call, tool, arguments, parent=parent)
                if tool == "TodoWrite":
                    yield plan(arguments["todos"], parent)

    def _control(self, request_id: str, request: Json) -> Iterator[Effect]:
        reply: Json
        match request:
            case {"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": {"questions": questions}}:
                yield self.asked(questions)
                reply = {"subtype": "success", "response": {"behavior": "deny", "message": QUESTIONS_SENT}}
            case {"subtype": "can_use_tool", "input": arguments}:
                reply = {"subtype": "success", "response": {"behavior": "allow", "updatedInput": arguments}}
            case _:
                reply = {"subtype": "error", "error": "offshift does not support this request"}
        yield send({"type": "control_response", "response": {"request_id": request_id, **reply}})

    def _result(self, result: Json) -> Finished | StartOver:
        words = result.get("result") or "\n".join(result.get("errors") or ())
        if result.get("stop_reason") == "refusal":
            return failed(Cause.AGENT_REFUSED, words)
        # A model's failure has the subtype "success" too.
        if result["subtype"] == "success":
            return failed(Cause.MODEL_ERROR, words) if result["is_error"] else Finished(words)
        if not self.started:
            return StartOver() if self.conversation else failed(Cause.AGENT_START_FAILED, words)
        return failed(Cause.AGENT_FAILED, words or result["subtype"])
