"""Turns a script's step into a call of one of the tools that the agent offered."""

import json
from collections.abc import Mapping
from typing import Any

from offshift_cli.demo.script import Call, Choose, MakePlan, Run, ToolStep
from offshift_cli.demo.wire import Malformed, Offered, ToolUse


def _spellings(step: ToolStep) -> dict[str, Mapping[str, Any] | str]:
    """The tool's name and its arguments, for each agent."""
    match step:
        case Run(command):
            return {
                "Bash": {"command": command},
                "bash": {"command": command, "description": command},
                "exec_command": {"cmd": command, "yield_time_ms": 30_000},
            }
        case MakePlan(steps):
            todos = [{"content": text, "status": status} for text, status in steps.items()]
            return {
                "TodoWrite": {"todos": [{**todo, "activeForm": todo["content"]} for todo in todos]},
                "todowrite": {"todos": [{**todo, "priority": "medium"} for todo in todos]},
                "update_plan": {"plan": [{"step": text, "status": status} for text, status in steps.items()]},
            }
        case Choose(question, choices):
            options = [{"label": choice, "description": f"Go with {choice}."} for choice in choices]
            asked = {"question": question, "header": "Choice", "options": options}
            return {
                "AskUserQuestion": {"questions": [{**asked, "multiSelect": False}]},
                "request_user_input": {"questions": [{**asked, "id": "choice"}]},
            }
        case Call(tool, arguments) if tool.startswith("mcp__"):
            return dict.fromkeys([tool, tool.removeprefix("mcp__").replace("__", "_")], arguments)
        case Call(tool, arguments):
            return dict.fromkeys([f"mcp__offshift__{tool}", f"offshift_{tool}", tool], arguments)


def tool_use(step: ToolStep, call: str, offered: list[Offered]) -> ToolUse:
    spellings = _spellings(step)
    for tool in offered:
        for name in (tool.name, f"{tool.namespace}__{tool.name}"):
            if name in spellings:
                return ToolUse(call, tool, spellings[name])
    # With its newer models, Codex has one tool, which runs JavaScript that calls the others.
    if runner := next((tool for tool in offered if tool.name == "exec"), None):
        # Its description may leave MCP tools out.
        described = [name for name in spellings if f"`{name}`" in runner.description]
        name = (described or list(spellings))[0]
        return ToolUse(call, runner, f"text(await tools.{name}({json.dumps(spellings[name])}));")
    raise Malformed(f"The script needs one of {list(spellings)}, but got {[tool.name for tool in offered]}.")
