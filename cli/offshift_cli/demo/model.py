"""A model server on loopback that follows scripts, for the real agents to run against.

    from offshift_cli.demo.model import ScriptedModel
    from offshift_cli.demo.script import Fail, Run, Say

    with ScriptedModel(key="made-up") as model:
        # Start offshift with `model.settings` in its environment, then:
        prompt = "Fix it. " + model.script(Fail(500, times=2), Say("Looking."), Run("make fix"), Say("Fixed."))

`script` returns a marker, and a request follows the script whose marker comes last in its user messages. One script
works for Claude Code, Codex and OpenCode, and for many sessions at once. `script.py` lists the steps.
"""

import asyncio
import itertools
import json
import threading
import uuid
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from aiohttp import web

from offshift_cli.demo.chat_api import Chat
from offshift_cli.demo.messages_api import Messages
from offshift_cli.demo.responses_api import Responses
from offshift_cli.demo.script import (
    PARTIAL_TEXT,
    Drop,
    Entry,
    Fail,
    Hang,
    Refuse,
    RunOn,
    Say,
    Script,
    Step,
    Think,
    ToolStep,
)
from offshift_cli.demo.tools import tool_use
from offshift_cli.demo.wire import Api, Json, Malformed, Offered, Reply

UNSCRIPTED_TEXT = "Nothing more is scripted."
REQUEST_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class Request:
    """A request that had the right key and was well formed."""

    path: str
    body: Json
    conversation: list[Entry]
    marker: str | None


class ScriptedModel:
    def __init__(self, key: str) -> None:
        self.key = key
        self.url = ""
        self.requests: list[Request] = []
        self._scripts: list[Script] = []
        self._numbers = itertools.count(1)

    @property
    def settings(self) -> dict[str, str]:
        """The variables that point offshift here."""
        return {
            "OFFSHIFT_ANTHROPIC_BASE_URL": self.url,
            "OFFSHIFT_ANTHROPIC_API_KEY": self.key,
            "OFFSHIFT_OPENAI_BASE_URL": f"{self.url}/v1",
            "OFFSHIFT_OPENAI_API_KEY": self.key,
        }

    def script(self, *steps: Step, marker: str | None = None) -> str:
        """Add a script, and return the text that selects it when it is in a prompt."""
        number = next(self._numbers)
        script = Script(number, marker or f"(script {number})", steps)
        self._scripts.append(script)
        return script.marker

    def requests_for(self, marker: str) -> list[Request]:
        return [request for request in self.requests if request.marker == marker]

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=REQUEST_BYTES)
        app.add_routes(web.post(api.path, partial(self._serve, api)) for api in (Messages(), Responses(), Chat()))
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        self._loop_thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._loop_thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._loop_thread.join()
        self._loop.close()

    async def _listen(self) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _serve(self, api: Api, http: web.Request) -> web.StreamResponse:
        if api.key(http.headers) != self.key:
            return _error(api, 401, "The API key is not valid.")
        try:
            body = await http.json()
            conversation, offered = list(api.conversation(body, http.headers)), list(api.offered(body))
            _check(body, conversation)
        except (Malformed, ValueError, LookupError, TypeError, AttributeError) as error:
            return _error(api, 400, f"The request is malformed: {error!r}")
        script, position = self._find(conversation)
        self.requests.append(Request(api.path, body, conversation, script.marker or None))
        try:
            return await _follow(api, http, body, script, position, offered)
        except Malformed as error:
            return _error(api, 400, str(error))

    def _find(self, conversation: list[Entry]) -> tuple[Script, int]:
        for index, entry in reversed(list(enumerate(conversation))):
            if entry.role == "user" and (named := [script for script in self._scripts if script.marker in entry.text]):
                script = max(named, key=lambda script: entry.text.rfind(script.marker))
                return script, script.position(conversation[index:])
        return Script(0, "", ()), 0


def _check(body: Json, conversation: list[Entry]) -> None:
    roles = [entry.role for entry in conversation]
    if not isinstance(body["model"], str) or not body["model"] or "user" not in roles:
        raise Malformed("A model and a user message are required.")
    if roles.count("call") != roles.count("result"):
        raise Malformed("Every tool call needs one result.")


async def _follow(
    api: Api, http: web.Request, body: Json, script: Script, position: int, offered: list[Offered]
) -> web.StreamResponse:
    reply = Reply(uuid.uuid4().hex[:16], body["model"])
    for step in script.reply(position):
        match step:
            case Hang():
                step.reached.set()
                while not step.released.is_set():
                    await asyncio.sleep(0.01)
            case Fail(status, times) if times:
                step.times -= 1
                return _error(api, status, f"The script says to answer {status}.")
            case Drop(times) if times:
                step.times -= 1
                return await _send(api, http, body, replace(reply, text=PARTIAL_TEXT), dropped=True)
            case Think(text):
                reply = replace(reply, thought=reply.thought + text)
            case Say(text):
                reply = replace(reply, text=reply.text + text)
            case Refuse(text):
                reply = replace(reply, text=reply.text + text, stopped_by="refusal")
            case RunOn(text):
                reply = replace(reply, text=reply.text + text, stopped_by="length")
            case _ if isinstance(step, ToolStep):
                reply = replace(reply, tool_use=tool_use(step, script.call_prefix(position) + reply.id, offered))
    if not reply.text and not reply.tool_use:
        reply = replace(reply, text=UNSCRIPTED_TEXT)
    return await _send(api, http, body, reply)


def _error(api: Api, status: int, message: str) -> web.Response:
    # The vendors say how long to wait, and a short wait keeps retries quick.
    headers = {"retry-after-ms": "100"} if status >= 429 else {}
    if status == 429:
        headers["retry-after"] = "1"
    return web.json_response(api.error(status, message), status=status, headers=headers)


async def _send(api: Api, http: web.Request, body: Json, reply: Reply, dropped: bool = False) -> web.StreamResponse:
    if body.get("stream"):
        kind, pieces = "text/event-stream", [_event(api, frame) for frame in api.frames(reply, body)]
        pieces += [] if api.names_events else ["data: [DONE]\n\n"]
    else:
        kind, pieces = "application/json", [json.dumps(api.whole(reply))]
    response = web.StreamResponse(headers={"Content-Type": kind})
    await response.prepare(http)
    for piece in pieces:
        if dropped and PARTIAL_TEXT[-5:] in piece and http.transport:
            http.transport.close()
            return response
        await response.write(piece.encode())
    await response.write_eof()
    return response


def _event(api: Api, frame: Json) -> str:
    name = f"event: {frame['type']}\n" if api.names_events else ""
    return f"{name}data: {json.dumps(frame)}\n\n"
