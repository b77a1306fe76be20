"""People in a Slack workspace. Slack's own library signs what they send."""

import html
import json
import time
from dataclasses import dataclass
from urllib.parse import urlencode

from slack_sdk.signature import SignatureVerifier

from tests.bots.driver import BotDriver, Signed
from tests.bots.slack.stand_in import APP_TOKEN, BOT_TOKEN, BOT_USER, SlackStandIn
from tests.harness import wait_until

SIGNING_SECRET = "made-up-signing-secret"


@dataclass
class Thread:
    channel: str
    ts: str | None = None


def sign(payload, secret=SIGNING_SECRET, age=0):
    if payload["type"] == "block_actions":
        body, kind = urlencode({"payload": json.dumps(payload)}), "application/x-www-form-urlencoded"
    else:
        body, kind = json.dumps(payload), "application/json"
    timestamp = str(int(time.time() - age))
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)
    return Signed(
        {"Content-Type": kind, "X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": signature}, body.encode()
    )


def shown(message):
    return "\n".join(block["text"]["text"] for block in message["blocks"] if block["type"] == "section")


def buttons(message):
    return [button for block in message["blocks"] if block["type"] == "actions" for button in block["elements"]]


def is_progress(message):
    return any(block["type"] == "context" for block in message["blocks"])


class Driver(BotDriver):
    name = "slack"

    def __init__(self, repositories):
        super().__init__(SlackStandIn(), repositories)

    def settings(self):
        return {
            "slack_api_url": f"{self.stand_in.url}/api",
            "slack_bot_token": BOT_TOKEN,
            "slack_app_token": APP_TOKEN,
            "slack_signing_secret": SIGNING_SECRET,
            "slack_channels": {f"C{project.upper()}": project for project in self.repositories},
        }

    def account(self, sender):
        return f"U{sender.upper()}"

    def new_thread(self, project="shop"):
        return Thread(f"C{project.upper()}")

    def event(self, thread, text, sender="member", **fields):
        """The `message` event of what someone writes now."""
        message = self.stand_in.add_message(thread.channel, thread.ts, user=self.account(sender), text=text, **fields)
        thread.ts = thread.ts or message["ts"]
        where = {"channel": thread.channel, "channel_type": "im" if thread.channel.startswith("D") else "channel"}
        return {
            "type": "event_callback",
            "team_id": "T0EXAMPLE",
            "event_id": f"Ev{time.time_ns()}",
            "event": message | where | {"event_ts": message["ts"]},
            "authorizations": [{"team_id": "T0EXAMPLE", "user_id": BOT_USER, "is_bot": True}],
        }

    def mention(self, thread, text, sender="member", **fields):
        return self.event(thread, f"<@{BOT_USER}> {html.escape(text, quote=False)}", sender, **fields)

    def press(self, thread, label, sender="member"):
        """The payload of a press on the newest button with this label."""
        found = ((m, b) for m in reversed(self.own(thread)) for b in buttons(m) if b["text"]["text"] == label)
        message, button = next(found)
        return {
            "type": "block_actions",
            "user": {"id": self.account(sender), "team_id": "T0EXAMPLE"},
            "channel": {"id": thread.channel},
            "container": {"type": "message", "message_ts": message["ts"], "channel_id": thread.channel},
            "message": message,
            "actions": [button | {"block_id": "b1", "action_ts": f"{time.time():.6f}"}],
        }

    def say(self, thread, text, sender="member"):
        return sign(self.mention(thread, text, sender))

    def choose(self, thread, value):
        return sign(self.press(thread, value))

    def stop(self, thread):
        wait_until(lambda: any(b["action_id"] == "stop" for message in self.own(thread) for b in buttons(message)))
        return sign(self.press(thread, "Stop"))

    def say_as_bot(self, thread, text):
        return sign(self.mention(thread, text, bot_id="B0OTHER"))

    def forgeries(self, signed):
        payload = json.loads(signed.body)
        return [sign(payload, secret="another-secret"), sign(payload, age=330), sign(payload, age=-330)]

    def own(self, thread):
        return [m for m in list(self.stand_in.threads.get((thread.channel, thread.ts), [])) if m["user"] == BOT_USER]

    def replies(self, thread):
        return [html.unescape(shown(message)) for message in self.own(thread) if not is_progress(message)]

    def progress(self, thread):
        return "\n".join(shown(message) for message in self.own(thread) if is_progress(message))
