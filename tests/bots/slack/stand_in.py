"""Slack's Web API and Socket Mode, as far as the bot uses them, with the limits that Slack documents."""

import itertools
import json
import re
import time
from collections import defaultdict
from urllib.parse import parse_qsl

from aiohttp import web
from slack_sdk.models.blocks import Block

from tests.bots.stand_in import StandIn, Violation

BOT_TOKEN, APP_TOKEN, BOT_USER = "xoxb-made-up", "xapp-made-up", "U0BOT"
SCOPES = ("app_mentions:read", "channels:history", "chat:write", "groups:history", "im:history", "mpim:history")
# Far shorter than was asked for, as Slack's pages may be.
PAGE_MESSAGES = 2
CALLS_A_MINUTE = {"chat.update": 50, "conversations.replies": 50}
PING = re.compile(r"<[!@#]")


class Refused(Exception):
    """`ok: false`, for what a correct client can meet."""


def require(condition, words):
    if not condition:
        raise Violation(words)


class SlackStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.threads, self.scopes, self.calls_a_minute = {}, list(SCOPES), dict(CALLS_A_MINUTE)
        self.archived, self.sockets, self.acknowledged = set(), [], []
        self._numbers, self._called = itertools.count(1), defaultdict(list)
        self.issue_token(BOT_TOKEN), self.issue_token(APP_TOKEN)

    def add_message(self, channel, thread, **fields):
        """With no thread, it starts one."""
        message = {"type": "message", "ts": f"1700000000.{next(self._numbers):06}", **fields}
        if thread:
            message["thread_ts"] = thread
        self.threads.setdefault((channel, thread or message["ts"]), []).append(message)
        return message

    def rate_limited(self, seconds):
        refusal = {"ok": False, "error": "ratelimited"}
        return web.json_response(refusal, status=429, headers={"Retry-After": str(seconds)})

    async def respond(self, request, body):
        if request.path == "/socket":
            return await self._serve_socket(request)
        method, token = request.path.removeprefix("/api/"), request.headers["Authorization"].removeprefix("Bearer ")
        require(request.method == "POST", "not a POST")
        require(not body or request.content_type == "application/x-www-form-urlencoded", "not a form")
        recent = self._called[method] = [at for at in self._called[method] if at > time.monotonic() - 60]
        if len(recent) >= self.calls_a_minute.get(method, float("inf")):
            return self.rate_limited(int(recent[0] + 61 - time.monotonic()))
        recent.append(time.monotonic())
        try:
            if not self.is_valid(token):
                raise Refused("invalid_auth")
            if (token == APP_TOKEN) != (method == "apps.connections.open"):
                raise Refused("not_allowed_token_type")
            result = {"ok": True} | getattr(self, "_" + method.replace(".", "_"))(**dict(parse_qsl(body.decode())))
        except Refused as error:
            result = {"ok": False, "error": str(error)}
        return web.json_response(result, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _auth_test(self):
        return {"team": "Example", "user": "offshift", "user_id": BOT_USER, "bot_id": "B0BOT"}

    def _apps_connections_open(self):
        return {"url": self.url.replace("http", "ws") + "/socket"}

    def _chat_postMessage(self, channel, thread_ts, unfurl_links, unfurl_media, **content):
        if channel in self.archived:
            raise Refused("is_archived")
        require((channel, thread_ts) in self.threads, "thread_ts is not the ts of a thread's first message")
        sent = self.add_message(channel, thread_ts, user=BOT_USER, bot_id="B0BOT", **checked_content(**content))
        return {"channel": channel, "ts": sent["ts"]}

    def _chat_update(self, channel, ts, **content):
        own = (message for (where, _), thread in list(self.threads.items()) if where == channel for message in thread)
        [message] = [message for message in own if message["ts"] == ts]
        require(message["user"] == BOT_USER, "cant_update_message")
        message.update(checked_content(**{"metadata": json.dumps(message["metadata"])} | content))
        return {"channel": channel, "ts": ts}

    def _conversations_replies(
        self, channel, ts, limit, include_all_metadata="false", oldest="0", latest="9", cursor="page0"
    ):
        require(0 < int(limit) <= 1000, "limit is out of range")
        if "channels:history" not in self.scopes:
            raise Refused("missing_scope")
        first, *replies = self.threads[channel, ts]
        messages = [first, *(message for message in replies if oldest < message["ts"] < latest)]
        start = int(cursor.removeprefix("page"))
        page = messages[start : start + PAGE_MESSAGES]
        if include_all_metadata != "true":
            page = [{name: value for name, value in message.items() if name != "metadata"} for message in page]
        has_more = start + PAGE_MESSAGES < len(messages)
        next_cursor = f"page{start + PAGE_MESSAGES}" if has_more else ""
        return {"messages": page, "has_more": has_more, "response_metadata": {"next_cursor": next_cursor}}

    async def _serve_socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": 1})
        self.sockets.append(socket)
        async for frame in socket:
            self.acknowledged.append(frame.json()["envelope_id"])
        self.sockets.remove(socket)
        return socket


def checked_content(text, blocks, metadata, parse):
    blocks, metadata = json.loads(blocks), json.loads(metadata)
    require(len(text) <= 4000, "msg_too_long")
    require(parse == "none" and not PING.search(text), "the text pings someone")
    require(len(blocks) <= 50, "invalid_blocks: there are too many")
    # Slack documents no such limit, and users meet one near this.
    if len(json.dumps(blocks, ensure_ascii=False)) > 13_000:
        raise Refused("msg_blocks_too_long")
    require(re.fullmatch(r"\w{1,255}", metadata["event_type"]) and metadata["event_payload"], "invalid_metadata_format")
    for block in blocks:
        # Slack's own library knows the limits of each block.
        Block.parse(block).to_dict()
        elements = block.get("elements", [])
        actions = [element["action_id"] for element in elements if element["type"] == "button"]
        require(len(set(actions)) == len(actions), "invalid_blocks: an action_id is used twice")
        for part in [block, *elements]:
            words = part["text"] if isinstance(part.get("text"), dict) else part
            if words["type"] in ("mrkdwn", "plain_text"):
                require(0 < len(words["text"]) <= 3000, "invalid_blocks: a text is empty or too long")
            if words["type"] == "mrkdwn":
                require(words.get("verbatim") and not PING.search(words["text"]), "a block pings someone")
    return {"text": text, "blocks": blocks, "metadata": metadata}
