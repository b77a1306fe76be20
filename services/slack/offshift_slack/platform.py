"""Slack, as the shared parts of a bot see it."""

import json
from collections.abc import Mapping
from urllib.parse import parse_qs

import structlog
from aiohttp import web

from offshift_chassis.bots.platform import Declined, Delivery, Opening, Platform, Post, Said
from offshift_chassis.jobs import GiveUp
from offshift_contracts.message import Data
from offshift_slack import inbound, outbound
from offshift_slack.api import SET_UP_ERRORS, Api, SlackError
from offshift_slack.echoes import Echoes
from offshift_slack.markup import as_typed, to_mrkdwn
from offshift_slack.settings import SlackSettings

log = structlog.get_logger()

NO_HISTORY = {"missing_scope", "not_allowed_token_type", "thread_not_found", "channel_not_found", "not_in_channel"}
BAD_CONTENT = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
NEVER_POSTED = {
    *BAD_CONTENT,
    *("channel_not_found", "is_archived", "cannot_reply_to_message", "restricted_action_thread_locked"),
    *("message_not_found", "cant_update_message", "edit_window_closed"),
}


class Slack(Platform):
    text_limit = outbound.SECTION_CHARACTERS
    # Slack takes about 50 changes a minute, and each prompt's last one must find room.
    progress_seconds = 2
    edits_progress = True

    def __init__(self, settings: SlackSettings, api: Api, echoes: Echoes) -> None:
        self._settings, self._api, self._echoes = settings, api, echoes

    def length(self, text: str) -> int:
        return len(to_mrkdwn(text).encode("utf-16-le")) // 2

    def receive(self, headers: Mapping[str, str], body: bytes) -> Delivery | web.Response | None:
        inbound.verify(self._settings.slack_signing_secret, headers, body)
        is_form = headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded")
        payload = json.loads(parse_qs(body.decode())["payload"][0] if is_form else body)
        if payload["type"] == "url_verification":
            return web.Response(text=payload["challenge"])
        return inbound.delivery_of(payload)

    async def read(self, delivery: Delivery) -> Said | None:
        if post := delivery.payload.get("echo_of"):
            await self._echoes.keep(post, delivery.payload["ts"])
            return None
        return Said.model_validate(delivery.payload)

    async def close_question(self, delivery: Delivery, said: Said) -> None:
        message = outbound.answered(delivery.payload["pressed_on"], said.text)
        await self._api.call("chat.update", channel=said.address["channel"], ts=said.address["ts"], **message)

    async def opening(self, delivery: Delivery, said: Said) -> Opening:
        channel, thread, own = said.address["channel"], said.address["thread"], said.address["ts"]
        earlier = [] if thread == own else await self._history(channel, thread, latest=own)
        lines = [
            f"{message.get('user', 'an app')}: {as_typed(message.get('text', ''))}"
            for message in earlier or ()
            if message.get("metadata", {}).get("event_type") != outbound.EVENT_TYPE
        ]
        context = "\n".join(["The Slack thread before this request:", *lines]) if lines else ""
        return Opening(target=self._settings.slack_channels.get(channel), context=context)

    async def post(self, post: Post) -> str:
        message = outbound.message(post)
        try:
            return await self._send(post, message)
        except GiveUp as refused:
            if not (isinstance(error := refused.__cause__, SlackError) and error.code in BAD_CONTENT):
                raise
        # Many long choices can be too much for one message, and a question can be answered without its buttons.
        return await self._send(post, message | {"blocks": message["blocks"][:1]})

    async def _send(self, post: Post, message: Data) -> str:
        message = message | {"channel": post.address["channel"]}
        try:
            if post.replaces:
                sent = await self._api.call("chat.update", ts=post.replaces, **message)
            else:
                quiet = {"unfurl_links": False, "unfurl_media": False}
                sent = await self._api.call("chat.postMessage", thread_ts=post.address["thread"], **quiet, **message)
        except SlackError as error:
            if error.code in NEVER_POSTED:
                raise GiveUp(str(error)) from error
            raise error if error.code in SET_UP_ERRORS else Declined(str(error)) from None
        return str(sent["ts"])

    async def find(self, post: Post) -> str | None:
        later = await self._history(post.address["channel"], post.address["thread"], oldest=post.address["ts"])
        if later is None:
            return await self._echoes.wait_for(post.id)
        return next((message["ts"] for message in later if outbound.is_marked(message, post)), None)

    async def _history(self, channel: str, thread: str, **bounds: str) -> list[Data] | None:
        """None if Slack does not let the bot read the thread."""
        try:
            return [message async for message in self._api.thread(channel, thread, include_all_metadata=True, **bounds)]
        except SlackError as error:
            if error.code not in NO_HISTORY:
                raise
            log.warning("thread_unreadable", channel=channel, reason=error.code)
            return None
