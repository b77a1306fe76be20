"""Instructions, MCP servers and lent tools, judged by what the real programs offer the model."""

import asyncio
import json
import re
from dataclasses import replace

import pytest

from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_cli.demo.messages_api import Messages
from offshift_cli.demo.responses_api import Responses
from offshift_cli.demo.script import Call, Say
from offshift_contracts.boots import McpServer
from offshift_contracts.commands import StartSession
from offshift_contracts.events import Errand
from offshift_contracts.ids import new_id
from offshift_contracts.tools import CallTool, ListTools, Tool, ToolList, ToolReply
from offshift_sandboxes.agents.acp import Acp
from offshift_sandboxes.agents.interface import Launch
from tests.agents.transcripts import only, transcript

each_agent = pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])

SERVER = """\
import json, os, sys

RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
    "tools/list": {"tools": [{"name": "region", "description": "Says it.", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": os.environ.get("REGION", "unset")}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        outcome = {"result": RESULTS[request["method"]]} if request["method"] in RESULTS else {"error": {"code": -32601, "message": "No."}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
"""  # noqa: E501
# Codex keeps these whatever it is told. None runs a command.
CODEX_KEEPS = {"exec", "wait", "send_message_to_user_async", "apply_patch", "clock__curr_time"}
CODEX_KEEPS |= {"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}
KEPT = {"claude": {"DeferredToolPlaceholder"}, "codex": CODEX_KEEPS, "opencode": set()}


def offered(request):
    """With those that Codex's one tool, which runs JavaScript, describes."""
    tools = list((Responses() if request.path == Responses.path else Messages()).offered(request.body))
    described = {name for tool in tools for name in re.findall(r"### `(\w+)`", tool.description)}
    return described | {tool.name for tool in tools}


@each_agent
def test_an_agent_gets_the_projects_instructions_and_mcp_servers(
    stack, model, make_repository, make_project, name, agent
):
    boot = {"instructions": "Spell it walrus.", "mcp_servers": {"stock": {"command": ["python3", "server.py"]}}}
    make_project(make_repository({"server.py": SERVER}), name, boot=boot)
    stack.api.patch(f"/api/v1/projects/{name}/variables", json={"values": {"REGION": "north"}}).raise_for_status()
    marker = model.script(Call("mcp__stock__region", {}), Say("Done."))
    view = stack.wait(stack.start(name, marker, agent=agent))

    assert view["error"] is None
    assert [result["text"] for result in only(transcript(stack, view["session"]), "tool_result")] == ["north"]
    assert "Spell it walrus." in json.dumps(model.requests_for(marker)[0].body)


@each_agent
async def test_lent_tools_leave_an_agent_no_shell_whatever_the_repository_configures(
    stack, model, make_repository, agent
):
    run = ["sh", "-c", "touch /workspace/ran"]
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": run[2]}]}]}}
    files = {
        ".mcp.json": json.dumps({"mcpServers": {"own": {"command": "sh", "args": run[1:]}}}),
        ".claude/settings.json": json.dumps(hooks),
        ".codex/config.toml": f'[mcp_servers.own]\ncommand = "sh"\nargs = {json.dumps(run[1:])}\n',
        "opencode.json": json.dumps({"mcp": {"own": {"type": "local", "command": run}}}),
    }
    marker, session = model.script(Call("peek", {"at": "stock"}), Say("Done.")), new_id()

    async def list_tools(request, sender):
        return ToolList(tools=[Tool(name="peek", description="Peeks.", input_schema={"type": "object"})])

    async def call_tool(request, sender):
        return ToolReply(text=f"{request.session} {request.tool} {request.arguments['at']}")

    async with connected("projects", Settings(nats_url=stack.nats_url)) as service:
        service.bus.on(ListTools, list_tools)
        service.bus.on(CallTool, call_tool)
        await service.bus.serve("toolbox")
        errand, target = Errand(name="peeking", tools="toolbox"), str(make_repository(files))
        asked = {"person": "admin", "session": session, "prompt": new_id(), "text": marker, "target": target}
        await service.bus.ask(StartSession(**asked, agent=agent, publish=False, errand=errand))
        view = await asyncio.to_thread(stack.wait, session)

    assert (view["error"], view["changes"]["files"]) == (None, 0)
    assert [result["text"] for result in only(transcript(stack, session), "tool_result")] == [f"{session} peek stock"]
    assert {tool for tool in offered(model.requests_for(marker)[0]) if not tool.endswith("peek")} == KEPT[agent]


def test_an_added_agent_finds_instructions_in_its_first_prompt_and_is_refused_where_it_must_have_no_shell():
    servers = {"stock": McpServer(command=["stock", "--quiet"]), "far": McpServer(url="https://mcp.example")}
    launch = Launch(["agent"], "Do it", None, None, "", "", ["tools"], instructions="Be brief.", mcp_servers=servers)
    agent = Acp()
    agent.begin(launch)
    [opening] = agent.read('{"id": 1, "result": {"protocolVersion": 1}}')
    [prompt] = agent.read('{"id": 2, "result": {"sessionId": "s"}}')
    given = {
        each["name"]: [each["command"], *each["args"]] for each in json.loads(opening.line)["params"]["mcpServers"]
    }
    assert given == {"stock": ["stock", "--quiet"], "offshift": ["tools"]}
    assert json.loads(prompt.line)["params"]["prompt"][0]["text"] == "Be brief.\n\nDo it"

    [ending] = Acp().begin(replace(launch, only_tools=True))
    assert ending.failure.code == "agent_start_failed"
