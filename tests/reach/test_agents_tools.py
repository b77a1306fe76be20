"""The browser's tools and lent ones, called by the three real programs."""

import asyncio
import json

import pytest

from offshift_cli.demo.script import Call, Say
from offshift_contracts.commands import StartSession
from offshift_contracts.events import Errand
from offshift_contracts.ids import new_id
from offshift_contracts.tools import CallTool, Image, ListTools, Tool, ToolList, ToolReply
from offshift_sandboxes.browser_tools import BrowserToolList
from tests.agents.transcripts import only, transcript
from tests.projects.team import add_project
from tests.reach.support import PORT, completed

# With its newer models, Codex calls tools from JavaScript, which chooses what the model is shown.
IN_JAVASCRIPT = Call("exec", "image((await tools.mcp__offshift__look({})).content[1]);")
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
LOOK = Tool(name="look", description="Looks.", input_schema={"type": "object"})


async def list_tools(request, sender):
    return ToolList(tools=[LOOK])


def results(stack, session):
    return [result["text"] for result in only(transcript(stack, session), "tool_result")]


@pytest.mark.parametrize(
    ("agent", "name"), [("claude", None), ("codex", None), ("codex", "gpt-5.2"), ("opencode", None)]
)
async def test_a_lent_tools_image_reaches_the_model_and_stays_out_of_the_log(
    stack, model, join, make_repository, agent, name
):
    async def call_tool(request, sender):
        return ToolReply(text="A dot.", images=[Image(media_type="image/png", data=PIXEL)])

    look = IN_JAVASCRIPT if (agent, name) == ("codex", None) else Call("look", {})
    bus, marker = await join(stack, "evaluations"), model.script(look, Say("Done."))
    bus.on(ListTools, list_tools)
    bus.on(CallTool, call_tool)
    await bus.serve("easel")
    asked = {"person": "admin", "session": new_id(), "prompt": new_id(), "text": marker, "agent": agent, "model": name}
    errand = Errand(name="looking", tools="easel")
    await bus.ask(StartSession(**asked, target=str(make_repository()), publish=False, errand=errand))
    session = await completed(stack, asked["session"])

    sent = json.dumps(model.requests_for(marker)[-1].body)
    assert f'"data": "{PIXEL}"' in sent or f'"data:image/png;base64,{PIXEL}"' in sent
    assert "browser_navigate" not in sent
    [result] = results(stack, session)
    assert result.startswith("A dot.\n[image]") and PIXEL not in result


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
async def test_an_agent_sees_its_app_in_the_browser(stack, model, repository, agent):
    secret = "made-up-value-of-a-secret"
    project = add_project(stack, repository, {"SHOP_KEY": secret})
    visit = Call("browser_navigate", {"url": f"http://localhost:{PORT}/?{secret}"})
    marker = model.script(Call("browser_navigate", {"url": f"http://localhost:{PORT}/"}), visit, Say("Done."))
    session = await completed(stack, stack.start(project, marker, agent=agent, publish=False))

    first, second = (entry.text for entry in model.requests_for(marker)[-1].conversation if entry.role == "result")
    assert "hello" in first
    assert "path" in second
    assert secret not in second + "".join(results(stack, session))


async def test_the_list_waits_for_no_absent_browser_service_and_outlasts_a_stuck_one(connect):
    host, browser = (await connect("sandboxes")).bus, (await connect("browser")).bus
    tools, request = BrowserToolList(), ListTools(session="one", project=None)
    assert await tools.get(host, request) == ()

    browser.on(ListTools, list_tools)
    await browser.serve()
    await browser.connection.broker.connection.flush()
    assert await tools.get(host, request) == (LOOK,)
    browser.on(ListTools, lambda request, sender: asyncio.Future())
    assert await tools.get(host, request) == (LOOK,)
