"""The tools that a sandbox's app serves at /mcp, over streamable HTTP. The `mcp` package is too heavy for this."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import aiohttp

from offshift_chassis.app_http import AppConnector
from offshift_chassis.bus import Bus
from offshift_contracts.limits import keep_start
from offshift_contracts.places import FindSandbox
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.tools import Tool, ToolReply
from offshift_contracts.tunnels import APP_UNREACHABLE

Json = dict[str, Any]

PROTOCOL_VERSION = "2025-06-18"
# Agents give up on a tool after a minute.
LIST_SECONDS, CALL_SECONDS = 10, 40
REPLY_BYTES, TEXT_CHARACTERS, MOST_TOOLS = 4 * 1024 * 1024, 100_000, 100


class NoAnswer(Exception):
    """The app did not answer as an MCP server does."""


class AppTools:
    def __init__(self, bus: Bus, session: str) -> None:
        self._bus, self._session = bus, session
        self._headers = {"Accept": "application/json, text/event-stream"}
        self._tools: dict[str, tuple[str, Tool]] | None = None
        self._listing, self._asked = asyncio.Lock(), 0

    async def list(self) -> Sequence[Tool]:
        """Empty if the app serves none."""
        async with self._listing:
            if self._tools is None:
                try:
                    self._tools = await self._fetch()
                except Unavailable:
                    raise
                except (NoAnswer, Refusal):
                    self._tools = {}
        return [tool for _, tool in self._tools.values()]

    async def call(self, name: str, arguments: Json) -> ToolReply:
        await self.list()
        if not self._tools or name not in self._tools:
            raise Refusal("unknown_tool", "there is no such tool")
        try:
            async with self._connected(CALL_SECONDS) as http:
                result = await self._ask(http, "tools/call", {"name": self._tools[name][0], "arguments": arguments})
                texts = [part["text"] for part in result.get("content", ()) if part["type"] == "text"]
                text = "\n".join(texts) or json.dumps(result.get("structuredContent", {}))
                return ToolReply(text=keep_start(text, TEXT_CHARACTERS), failed=bool(result.get("isError")))
        except NoAnswer as error:
            return ToolReply(text=keep_start(str(error), TEXT_CHARACTERS), failed=True)

    async def _fetch(self) -> dict[str, tuple[str, Tool]]:
        """By the name that the agent sees. Providers allow fewer names than MCP does."""
        tools: dict[str, tuple[str, Tool]] = {}
        async with self._connected(LIST_SECONDS) as http:
            client = {"name": "offshift", "version": version("offshift")}
            hello = {"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client}
            self._headers["MCP-Protocol-Version"] = (await self._ask(http, "initialize", hello))["protocolVersion"]
            ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
            (await http.post("/mcp", json=ready, headers=self._headers)).release()
            params: Json = {}
            while True:
                page = await self._ask(http, "tools/list", params)
                for each in page["tools"][: MOST_TOOLS - len(tools)]:
                    name = re.sub(r"[^A-Za-z0-9_-]", "_", each["name"])[:48]
                    tool = Tool(name=name, description=each.get("description") or "", input_schema=each["inputSchema"])
                    tools[name] = each["name"], tool
                if not page.get("nextCursor") or len(tools) >= MOST_TOOLS:
                    return tools
                params = {"cursor": page["nextCursor"]}

    @asynccontextmanager
    async def _connected(self, seconds: float) -> AsyncIterator[aiohttp.ClientSession]:
        place = await self._bus.ask(FindSandbox(session=self._session, keep=True))
        address, connector = f"http://localhost:{place.port or 80}", AppConnector(self._bus, lambda: place)
        try:
            async with asyncio.timeout(seconds), aiohttp.ClientSession(address, connector=connector) as http:
                yield http
        except TimeoutError:
            raise NoAnswer(f"the app did not answer within {seconds} seconds") from None
        except (aiohttp.ClientError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise NoAnswer("the app's answer does not follow MCP") from None
        except Refusal as refusal:
            raise NoAnswer(refusal.detail) if refusal.code == APP_UNREACHABLE else refusal from None

    async def _ask(self, http: aiohttp.ClientSession, method: str, params: Json) -> Json:
        number = self._asked = self._asked + 1
        body = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        async with http.post("/mcp", json=body, headers=self._headers) as response:
            if not response.ok:
                raise NoAnswer(f"the app answered {response.status}")
            if session := response.headers.get("Mcp-Session-Id"):
                self._headers["Mcp-Session-Id"] = session
            async for message in _messages(response):
                if message.get("id") == number and "method" not in message:
                    if "error" in message:
                        raise NoAnswer(message["error"]["message"])
                    return dict(message["result"])
        raise NoAnswer("the app gave no result")


async def _messages(response: aiohttp.ClientResponse) -> AsyncIterator[Json]:
    """A stream may stay open after the answer, so each event is read as it arrives."""
    is_stream, size, unread = response.content_type == "text/event-stream", 0, b""
    async for piece in response.content.iter_any():
        if (size := size + len(piece)) > REPLY_BYTES:
            raise NoAnswer(f"the app's answer has more than {REPLY_BYTES:,} bytes")
        unread += piece
        if is_stream and b"\n" in piece:
            *events, unread = re.split(rb"\r?\n\r?\n", unread)
            for event in events:
                data = b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))
                with suppress(json.JSONDecodeError):
                    yield json.loads(data)
    if not is_stream:
        yield json.loads(unread)
