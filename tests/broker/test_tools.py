import json
import socket
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from offshift_supervisor import tools

QUESTIONS = [
    {"name": "colour", "kind": "choice", "text": "Which?", "choices": ["red", "grün"]},
    {"name": "GITHUB_TOKEN", "kind": "secret", "text": "A token, please."},
]


def over_http(inside):
    return Client(f"{inside.api}/mcp")


def over_stdio(inside):
    program = f"from offshift_supervisor.tools import main; main({inside.api_port})"
    return Client(stdio_client(StdioServerParameters(command=sys.executable, args=["-c", program]), sys.__stderr__))


@pytest.mark.parametrize("connect", [over_http, over_stdio])
async def test_the_official_client_finds_the_tool_and_asks(inside, guest, connect):
    async with connect(inside) as client:
        [tool] = (await client.list_tools()).tools
        result = await client.call_tool(tool.name, {"questions": QUESTIONS})
    assert "$ref" not in json.dumps(tool.input_schema)
    assert not result.is_error
    assert "End your turn now" in result.content[0].text
    assert [question.model_dump(mode="json", exclude_defaults=True) for question in guest.questions] == QUESTIONS


async def test_questions_that_cannot_be_asked_come_back_with_the_cause(inside, guest):
    reserved = ["PATH", "HOME", "LD_PRELOAD", "GIT_DIR", "OFFSHIFT_X", "https_proxy", "ANTHROPIC_API_KEY", "BASH_ENV"]
    cases = [([{"name": name, "kind": "secret", "text": "?"}], f"cannot be named {name}") for name in reserved]
    cases += [
        ([{"name": "a", "kind": "choice", "text": "?"}], "needs `choices`"),
        ([{"name": "a b", "kind": "text", "text": "?"}], "questions.0.name"),
        (QUESTIONS * 2, "a name of its own"),
        ([], "at least 1"),
        (QUESTIONS, "no turn is running"),
    ]
    guest.ask_refusal = "no turn is running"
    async with over_http(inside) as client:
        for questions, cause in cases:
            result = await client.call_tool("ask", {"questions": questions})
            assert result.is_error
            assert cause in result.content[0].text


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", -32700),
        pytest.param(b"[" * 100_000, -32700, id="deep"),
        (b"[]", -32600),
        (b'{"id": 1, "method": "resources/list"}', -32601),
        (b'{"id": "a", "method": "tools/call", "params": []}', -32602),
    ],
)
async def test_what_is_not_understood_gets_a_json_rpc_error(inside, http, body, code):
    assert (await (await http.post(f"{inside.api}/mcp", data=body)).json())["error"]["code"] == code


def test_the_bridge_answers_a_request_itself_when_the_broker_does_not():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        reply = json.loads(tools.answer(b'{"jsonrpc": "2.0", "id": 7, "method": "ping"}', port))
        assert (reply["id"], reply["error"]["code"]) == (7, tools.INTERNAL_ERROR)
        assert tools.answer(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}', port) == b""
