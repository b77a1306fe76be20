"""offshift's own tools, as a stateless MCP server over streamable HTTP. The `mcp` package is too heavy for this."""

import re
from importlib.metadata import version
from typing import Annotated, Any, Self

from aiohttp import web
from pydantic import Field, ValidationError, model_validator
from pydantic_core import from_json

from offshift_chassis.bus import describe
from offshift_contracts.access import check_secret_name
from offshift_contracts.limits import QUESTIONS_PER_PAUSE
from offshift_contracts.message import Model
from offshift_contracts.problems import Refusal
from offshift_contracts.tools import Tool, ToolReply
from offshift_contracts.values import Question
from offshift_sandboxes.broker import limits
from offshift_sandboxes.broker.guest import Guest

Json = dict[str, Any]

# Newest first. A client of a later revision falls back to these.
PROTOCOL_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603

_OWN_NAMES = re.compile(r"ask|browser_\w+")

ASKED = "The questions were sent. End your turn now; the answers arrive as the next message."
ASK_DESCRIPTION = (
    "Ask the person who gave you this task, when you cannot go on without them. Put all your questions in one call."
    " It returns at once: then end your turn, and the answers arrive as the next message."
    " Kinds: `text`; `choice`, which needs `choices`; `confirm`, for yes or no; and `secret`, for a password or token."
    " `name` is a short identifier. A secret is never shown to you: your commands get it as the environment variable"
    " `name`."
)


class Ask(Model):
    questions: Annotated[tuple[Question, ...], Field(min_length=1, max_length=QUESTIONS_PER_PAUSE, fail_fast=True)]

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if len({question.name for question in self.questions}) < len(self.questions):
            raise ValueError("each question needs a name of its own")
        for question in self.questions:
            if question.kind == "secret":
                check_secret_name(question.name)
            if question.kind == "choice" and not (question.choices and all(map(str.strip, question.choices))):
                raise ValueError(f"the choice {question.name} needs `choices`, none of them empty")
        return self


def _ask_tool() -> Tool:
    # Written out, since some providers take no `$ref` in a tool's schema.
    questions = {"type": "array", "items": Question.model_json_schema(), "minItems": 1, "maxItems": QUESTIONS_PER_PAUSE}
    schema = {"type": "object", "properties": {"questions": questions}, "required": ["questions"]}
    return Tool(name="ask", description=ASK_DESCRIPTION, input_schema=schema)


async def _list(guest: Guest) -> Json:
    try:
        tools = [*(() if guest.lent_tools.are_all else [_ask_tool()]), *await guest.lent_tools.list()]
    except Refusal as refusal:
        return _error(INTERNAL_ERROR, refusal.detail)
    listed = [{"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema} for tool in tools]
    return {"result": {"tools": listed}}


async def _call(name: str, arguments: Json, guest: Guest) -> Json:
    try:
        if guest.lent_tools.are_all or name != "ask":
            reply = await guest.lent_tools.call(name, arguments)
        else:
            reply = ToolReply(text=ASKED, questions=Ask.model_validate(arguments).questions)
        if reply.questions:
            guest.ask(reply.questions)
    except Refusal as refusal:
        reply = ToolReply(text=refusal.detail, failed=True)
    except ValueError as error:
        words = describe(error).removeprefix(": Value error, ") if isinstance(error, ValidationError) else str(error)
        reply = ToolReply(text=f"Nothing was asked: {words}", failed=True)
    images = [{"type": "image", "mimeType": image.media_type, "data": image.data} for image in reply.images]
    return {"result": {"content": [{"type": "text", "text": reply.text}, *images], "isError": reply.failed}}


async def _outcome(method: Any, params: Json, guest: Guest) -> Json:
    match method:
        case "initialize":
            wanted = params.get("protocolVersion")
            agreed = wanted if wanted in PROTOCOL_VERSIONS else PROTOCOL_VERSIONS[0]
            server = {"name": "offshift", "version": version("offshift")}
            return {"result": {"protocolVersion": agreed, "capabilities": {"tools": {}}, "serverInfo": server}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            return await _list(guest)
        case "tools/call":
            match params.get("name"), params.get("arguments") or {}:
                case str(name), dict(arguments) if guest.lent_tools.are_all or _OWN_NAMES.fullmatch(name):
                    return await _call(name, arguments, guest)
            return _error(INVALID_PARAMS, "name one of the listed tools, and give its arguments as an object")
    return _error(METHOD_NOT_FOUND, "Method not found")


def _error(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}


def _reply(request_id: str | int | None, outcome: Json) -> web.Response:
    return web.json_response({"jsonrpc": "2.0", "id": request_id, **outcome}, status=400 if request_id is None else 200)


async def serve(request: web.BaseRequest, guest: Guest) -> web.Response:
    if request.method != "POST":
        # The way to say that this server opens no stream and keeps no session.
        return web.Response(status=405, headers={"Allow": "POST"})
    try:
        message = from_json(await request.clone(client_max_size=limits.TOOL_BODY_BYTES).read())
    except ValueError:
        return _reply(None, _error(PARSE_ERROR, "Parse error"))
    match message:
        case {"method": method, "id": str(request_id) | int(request_id)}:
            params = message.get("params")
            return _reply(request_id, await _outcome(method, params if isinstance(params, dict) else {}, guest))
        case {"method": _} | {"result": _} | {"error": _}:
            return web.Response(status=202)
    return _reply(None, _error(INVALID_REQUEST, "Invalid Request"))
