"""Codex, through `codex app-server`."""

import json
from collections.abc import Generator, Iterable, Iterator
from typing import ClassVar

from offshift_contracts.limits import ANSWER_CHARACTERS, keep_start
from offshift_contracts.transcript import Plan, PlanStep, ToolCall, ToolResult
from offshift_contracts.values import Cause
from offshift_sandboxes.agents.conversing import (
    MADE_UP_KEY,
    MODEL_RETRIES,
    QUESTIONS_SENT,
    Json,
    ending_in,
    send,
    text_of,
    tool_call,
)
from offshift_sandboxes.agents.endings import failed
from offshift_sandboxes.agents.interface import Command, Effect, Finished, Launch
from offshift_sandboxes.agents.rpc import RpcAgent
from offshift_supervisor import layout

KEY_VARIABLE = "OFFSHIFT_MODEL_KEY"
REFUSALS = ("cyberPolicy", "bioPolicy", "misalignmentPolicyViolation")
WITHOUT_OWN_TOOLS = {
    "features.shell_tool": False,
    "features.view_image": False,
    "features.sleep_tool": False,
    "features.hooks": False,
    "features.multi_agent": False,
    "agents.enabled": False,
    "features.image_generation": False,
    "features.default_mode_request_user_input": False,
    "tools.experimental_request_user_input.enabled": False,
    "tools.update_plan.enabled": False,
    "web_search": "disabled",
}
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")


class Codex(RpcAgent):
    conversation_paths: ClassVar[tuple[str, ...]] = (".codex/sessions",)

    answer: str = ""
    instructions: str = ""
    only_tools: bool = False

    def command(self, launch: Launch) -> Command:
        settings = {
            "model_provider": "offshift",
            "model_providers.offshift.name": "offshift",
            "model_providers.offshift.base_url": f"{launch.model_url}/v1",
            "model_providers.offshift.env_key": KEY_VARIABLE,
            "model_providers.offshift.wire_api": "responses",
            # The two kinds of retry multiply, and only a stream's retries cover every failure.
            "model_providers.offshift.request_max_retries": 0,
            "model_providers.offshift.stream_max_retries": MODEL_RETRIES,
            "features.unbounded_connection_retries": False,
            **_servers(launch),
            # Otherwise a turn begins without the tools of a server that is slow to start.
            "mcp_optional_startup_grace_ms": 0,
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",
            # By default it hides variables named like KEY, SECRET or TOKEN from commands, which need them.
            "shell_environment_policy.ignore_default_excludes": True,
            "features.default_mode_request_user_input": True,
            "tools.update_plan.enabled": True,
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "features.plugins": False,
            "features.apps": False,
            # A goal starts turns that nobody prompted.
            "features.goals": False,
            **({"model": launch.model} if launch.model else {}),
            **(WITHOUT_OWN_TOOLS if launch.only_tools else {}),
        }
        options = [f"--config={name}={json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()]
        environment = {KEY_VARIABLE: MADE_UP_KEY}
        if launch.only_tools:
            # With nowhere to execute, it offers no tool that touches files or runs commands.
            environment["CODEX_EXEC_SERVER_URL"] = "none"
        return Command([*launch.program, "app-server", *options], environment)

    def begin(self, launch: Launch) -> Iterable[Effect]:
        self.answer = ""
        if self.started:
            return [self._start_turn(launch.prompt)]
        self.held_prompt, self.instructions, self.only_tools = launch.prompt, launch.instructions, launch.only_tools
        unused = ["item/agentMessage/delta", "item/commandExecution/outputDelta", "turn/diff/updated"]
        greeting = {
            "clientInfo": {"name": "offshift", "version": "1"},
            "capabilities": {"experimentalApi": True, "optOutNotificationMethods": unused},
        }
        return [self.request("initialize", greeting)]

    def _start_turn(self, prompt: str) -> Effect:
        return self.request("turn/start", {"threadId": self.conversation, "input": [{"type": "text", "text": prompt}]})

    def answered(self, method: str, result: Json) -> Iterator[Effect]:
        if method == "initialize":
            yield send({"method": "initialized"})
            told = {"developerInstructions": self.instructions} if self.instructions else {}
            self.instructions = ""
            if self.conversation:
                yield self.request("thread/resume", {"threadId": self.conversation, "excludeTurns": True, **told})
            else:
                # The repository's own settings could add hooks and servers, which run commands.
                yield self.request("thread/start", {"cwd": "/tmp" if self.only_tools else layout.WORKSPACE, **told})
        elif method in ("thread/start", "thread/resume"):
            yield self._start_turn(self.opened(result["thread"]["id"]))

    def serve(self, method: str, params: Json) -> Generator[Effect, None, Json | None]:
        if method == "item/tool/requestUserInput":
            yield self.asked(params["questions"])
            return {"answers": {question["id"]: {"answers": [QUESTIONS_SENT]} for question in params["questions"]}}
        if method in ("item/commandExecution/requestApproval", "item/fileChange/requestApproval"):
            return {"decision": "accept"}
        return None

    def notified(self, method: str, params: Json) -> Iterator[Effect]:
        # A sub-agent has a thread of its own, whose turns end without ending ours.
        thread = params.get("threadId")
        parent = None if thread == self.conversation else thread
        match method:
            case "item/started":
                if call := _call(params["item"], parent):
                    yield call
            case "item/completed":
                yield from self._completed(params["item"], parent)
            case "turn/plan/updated":
                steps = (
                    PlanStep(text=step["step"], status=step["status"].replace("inProgress", "in_progress"))
                    for step in params["plan"]
                )
                yield Plan(steps=tuple(steps), parent=parent)
            case "turn/completed" if not parent:
                yield ending_in(params.get("turn"), self._ending)

    def _completed(self, item: Json, parent: str | None) -> Iterator[Effect]:
        if item["type"] == "agentMessage":
            yield from self.passage("text", item["text"], parent)
            if questions := item.get("questions"):
                yield self.asked(_in_common_shape(question) for question in questions)
            if not parent:
                self.answer = keep_start(item["text"], ANSWER_CHARACTERS)
        elif item["type"] == "reasoning":
            yield from self.passage("thought", "\n\n".join(item["summary"] or item["content"]), parent)
        elif _call(item, parent):
            went_wrong = item.get("status") in ("failed", "declined") or bool(item.get("exitCode"))
            yield ToolResult(call=item["id"], text=_outcome(item), failed=went_wrong, parent=parent)

    def _ending(self, turn: Json) -> Finished:
        answer, self.answer = self.answer, ""
        if turn["status"] == "completed":
            return Finished(answer)
        error = turn.get("error")
        if not error:
            return failed(Cause.AGENT_FAILED, f"Codex's turn ended as {turn['status']}.")
        words = "\n".join(filter(None, [error["message"], error.get("additionalDetails")]))
        kind = error.get("codexErrorInfo")
        if kind in REFUSALS or "content_filter" in words:
            return failed(Cause.AGENT_REFUSED, words)
        if kind == "internalServerError":
            # Codex's own words for this speak only of high demand.
            words = f"The model answered 500. {words}"
        return failed(Cause.AGENT_FAILED if kind == "sandboxError" else Cause.MODEL_ERROR, words)


def _servers(launch: Launch) -> Json:
    settings: Json = {}
    for name, server in launch.servers.items():
        fields: Json = {"url": server.url}
        if not server.url:
            passed = [*PROXY_VARIABLES, *launch.variable_names]
            fields = {"command": server.command[0], "args": server.command[1:], "env_vars": passed}
        settings |= {f"mcp_servers.{name}.{field}": value for field, value in fields.items()}
    return settings


def _in_common_shape(question: Json) -> Json:
    """A question from the tool that does not wait for its answer."""
    return {"question": question["title"], "options": [{"label": label} for label in question.get("options") or ()]}


def _call(item: Json, parent: str | None) -> ToolCall | None:
    match item:
        case {"type": "commandExecution", "command": command}:
            # `command` wraps the model's own words in a call of the shell.
            actions = item.get("commandActions") or []
            title = actions[0]["command"] if len(actions) == 1 else command
            return tool_call(item["id"], "exec_command", {"command": command}, title, parent)
        case {"type": "fileChange", "changes": changes}:
            paths = ", ".join(change["path"] for change in changes)
            return tool_call(item["id"], "apply_patch", {"changes": changes}, paths, parent)
        case {"type": "mcpToolCall", "server": server, "tool": tool}:
            return tool_call(item["id"], f"mcp__{server}__{tool}", item["arguments"], parent=parent)
        case {"type": "webSearch" | "imageView" | "collabAgentToolCall" as kind}:
            arguments = {name: item[name] for name in ("query", "path", "prompt") if item.get(name)}
            return tool_call(item["id"], item.get("tool") or kind, arguments, parent=parent)
    return None


def _outcome(item: Json) -> str:
    match item:
        case {"aggregatedOutput": str(text)} | {"error": {"message": str(text)}}:
            return text
        case {"result": {"content": content}}:
            return text_of(content)
    return ""
