"""Replies in Linear's terms, as pure functions. The kind of its last activity sets a session's state in Linear."""

import re

from offshift_chassis.bots.platform import Post
from offshift_chassis.bots.wording import choices_of
from offshift_chassis.markdown import BREAK, harmless, without_mentions
from offshift_contracts.message import Data
from offshift_contracts.values import Outcome

TEXT_CHARACTERS = 20_000
# Linear turns a profile's address into a mention, and a `<user>` tag is its own form of one. A character reference
# could spell either. An image would be fetched from a host that the sandbox may not reach.
_ACTIVE = re.compile(r"linear\S{1,200}?prof(?=iles)|<(?=user\b|img\b)|&(?=#)|!(?=\[)", re.IGNORECASE)
# A refusal leaves the session in the state that it is truly in.
_REFUSALS = {"waiting": "elicitation", "working": "thought", "idle": "response"}


def inert(text: str) -> str:
    """Markdown that mentions nobody. The limit leaves room for what is put in, since `text` is cut already."""
    return harmless(text, "…", 2 * TEXT_CHARACTERS, lambda line: _ACTIVE.sub(rf"\g<0>{BREAK}", without_mentions(line)))


def thought(text: str) -> Data:
    """It gives way to the next activity."""
    return {"content": {"type": "thought", "body": inert(text)}, "ephemeral": True}


def activity_of(post: Post) -> Data:
    if post.kind == "progress":
        return _progress(post)
    if post.kind == "question":
        return _message("elicitation", post) | _options(post)
    if post.kind == "refusal":
        return _message(_REFUSALS.get(post.status, "error"), post)
    # A stop gets one closing response, however many requests it ends.
    if post.outcome == "cancelled" and post.status == "working":
        return _message("thought", post)
    return _message("error" if post.outcome == "failed" else "response", post)


def plan_of(post: Post) -> list[Data]:
    steps = (step for step in post.plan if step.text.strip())
    return [{"content": inert(step.text), "status": _step_state(step.status, post.outcome)} for step in steps]


def _step_state(status: str, outcome: Outcome | None) -> str:
    if status == "completed":
        return status
    if outcome:
        return "pending" if outcome == "completed" else "canceled"
    return "inProgress" if status == "in_progress" else "pending"


def _message(kind: str, post: Post) -> Data:
    return {"content": {"type": kind, "body": inert(post.text)}}


def _options(post: Post) -> Data:
    """A pick comes back as a prompt that holds the option's value."""
    choices = choices_of(post.question) if post.question else ()
    options = [{"label": inert(choice), "value": choice} for choice in choices if choice.strip()]
    return {"signal": "select", "signalMetadata": {"options": options}} if options else {}


def _progress(post: Post) -> Data:
    doing = post.activity
    if not (doing and post.status == "working" and doing.text.strip()):
        return thought(post.text)
    if doing.kind == "thought":
        return thought(doing.text)
    return {"content": {"type": "action", "action": inert(doing.tool or "Tool"), "parameter": inert(doing.text)}}
