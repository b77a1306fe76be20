"""What Slack sends, as deliveries. It is the same over the Events API and over a socket."""

import hmac
import re
import time
from collections.abc import Mapping

from offshift_chassis.bots.platform import Delivery, Forged, Said
from offshift_contracts.message import Data
from offshift_slack.markup import as_typed
from offshift_slack.outbound import ANSWER, BLOCK_MARK, STOP

STALE_SECONDS = 300
SPOKEN_SUBTYPES = (None, "file_share", "thread_broadcast")


def verify(secret: str, headers: Mapping[str, str], body: bytes) -> None:
    timestamp = headers.get("X-Slack-Request-Timestamp", "")
    if not re.fullmatch(r"[0-9]{1,12}", timestamp) or abs(time.time() - int(timestamp)) > STALE_SECONDS:
        raise Forged("the timestamp is missing or more than five minutes off")
    digest = hmac.digest(secret.encode(), f"v0:{timestamp}:".encode() + body, "sha256")
    if not hmac.compare_digest(f"v0={digest.hex()}", ascii(headers.get("X-Slack-Signature", ""))[1:-1]):
        raise Forged("the signature is wrong")


def delivery_of(payload: Data) -> Delivery | None:
    if payload["type"] == "event_callback":
        return _echo(payload) or _spoken(payload)
    return _pressed(payload) if payload["type"] == "block_actions" else None


def _echo(payload: Data) -> Delivery | None:
    """One of the bot's own posts, which may come back with its app and no user."""
    event = payload["event"]
    mark = event["blocks"][0].get("block_id", "") if event["type"] == "message" and event.get("blocks") else ""
    if not mark.startswith(BLOCK_MARK):
        return None
    is_own_app = "app_id" in event and event["app_id"] == payload.get("api_app_id")
    if not (is_own_app or event.get("user") == payload["authorizations"][0]["user_id"]):
        return None
    key = f"echo:{event['channel']}:{event['ts']}"
    return Delivery(key=key, thread=key, payload={"echo_of": mark.removeprefix(BLOCK_MARK), "ts": event["ts"]})


def _spoken(payload: Data) -> Delivery | None:
    """One mention comes as both `app_mention` and `message`. The two give the same delivery."""
    event = payload["event"]
    if event["type"] not in ("app_mention", "message") or event.get("subtype") not in SPOKEN_SUBTYPES:
        return None
    own = payload["authorizations"][0]["user_id"]
    if event.get("bot_id") or event.get("user") in (None, own, "USLACKBOT"):
        return None
    text, mentions = re.subn(rf"<@{re.escape(own)}(\|[^>]*)?>[:,]? ?", "", event.get("text", ""))
    addressed = bool(mentions) or event.get("channel_type") == "im"
    # A reply that opens with someone else's name is meant for them.
    if not addressed and ("thread_ts" not in event or text.startswith("<@") or not text.strip()):
        return None
    text = as_typed(text)
    address = {"channel": event["channel"], "thread": event.get("thread_ts", event["ts"]), "ts": event["ts"]}
    said = Said(sender=event["user"], address=address, text=text, typed=True, addressed=addressed)
    return _delivery(event["ts"], said.but(intent="stop") if text.rstrip(".!").casefold() == "stop" else said)


def _pressed(payload: Data) -> Delivery | None:
    action, message = payload["actions"][0], payload["message"]
    address = {"channel": payload["channel"]["id"], "thread": message["thread_ts"], "ts": message["ts"]}
    said = Said(sender=payload["user"]["id"], address=address)
    kind, *rest = action["action_id"].split(":")
    if kind == STOP:
        said = said.but(intent="stop", prompt=action["value"])
    elif kind == ANSWER:
        said = said.but(intent="answer", pause=int(rest[0]), question=rest[1], text=action["value"])
    else:
        return None
    return _delivery(f"{said.sender}:{action['action_ts']}", said, pressed_on=message["blocks"][0]["text"]["text"])


def _delivery(key: str, said: Said, **more: str) -> Delivery:
    channel, thread = said.address["channel"], said.address["thread"]
    return Delivery(key=f"{channel}:{key}", thread=f"{channel}:{thread}", payload=said.model_dump() | more)
