"""What Linear's webhooks mean, as pure functions."""

import hmac
import re

from offshift_chassis.bots.platform import Delivery, Forged, Said
from offshift_contracts.limits import keep_start
from offshift_linear.payloads import AgentSession, AgentSessionEvent, Webhook

STALE_SECONDS = 60
# Linear's context starts with the issue and ends with the workspace's guidance, so a long one loses its middle.
CONTEXT_START, CONTEXT_END = 70_000, 20_000
_LEADING_MENTION = re.compile(r"\A\s*(@\S+|https://linear\.app/\S+/profiles/\S+)\s*")
_NOBODY = "Linear names no person behind this session. Reply here, and I start it for you."
_ORIGIN = (
    "This request comes from Linear. If a comment below mentions you, it says what to do; if none, the issue does."
)


def verified(signature: str, body: bytes, secret: str, now: float) -> Delivery | None:
    """None for all but a new session and a person's prompt."""
    if not (signature.isascii() and hmac.compare_digest(hmac.digest(secret.encode(), body, "sha256").hex(), signature)):
        raise Forged("the signature is wrong")
    webhook = Webhook.model_validate_json(body)
    if abs(now - webhook.webhook_timestamp / 1000) > STALE_SECONDS:
        raise Forged(f"the timestamp is more than {STALE_SECONDS} seconds off")
    if webhook.type != "AgentSessionEvent" or webhook.action not in ("created", "prompted"):
        return None
    event = AgentSessionEvent.model_validate_json(body)
    key = event.agent_session.id
    if event.action == "created":
        event = event.model_copy(update={"agent_activity": None})
    elif (prompt := event.agent_activity) and prompt.user_id != event.app_user_id and not prompt.user.is_application:
        key = prompt.id
    else:
        return None
    return Delivery(key=key, thread=event.agent_session.id, payload=event.model_dump(by_alias=True))


def said_in(event: AgentSessionEvent) -> Said:
    """A reply needs no address besides its thread, which is Linear's session."""
    if prompt := event.agent_activity:
        if prompt.signal == "stop":
            return Said(sender=prompt.user_id, address={}, intent="stop")
        return Said(sender=prompt.user_id, address={}, text=prompt.content.body or "", typed=True)
    if not (creator := event.agent_session.creator_id):
        return Said(sender="", address={}, refusal=_NOBODY)
    issue, mention = event.agent_session.issue, _mention(event)
    delegation = f"{issue.identifier}: {issue.title}" if issue else "A request from Linear"
    return Said(sender=creator, address={}, text=mention or delegation, typed=bool(mention))


def _mention(event: AgentSessionEvent) -> str:
    session = event.agent_session
    # The session's comment starts its thread. Linear writes it for a delegation, and a mention may be a reply to it.
    comment = None if event.previous_comments else session.comment
    return _LEADING_MENTION.sub("", comment.body) if comment and comment.user_id == session.creator_id else ""


def context_of(event: AgentSessionEvent) -> str:
    context = event.prompt_context or _described(event.agent_session)
    return f"{_ORIGIN}\n\n{keep_start(context[:-CONTEXT_END], CONTEXT_START)}{context[-CONTEXT_END:]}"


def _described(session: AgentSession) -> str:
    """Only a session's first webhook has Linear's context, and the first request may have been turned down."""
    issue, comment = session.issue, session.comment
    parts = [f"{issue.identifier}: {issue.title}", issue.url, issue.description] if issue else []
    if comment and comment.user_id:
        parts.append(f"The thread's first comment:\n{comment.body}")
    return "\n\n".join(filter(None, parts))
