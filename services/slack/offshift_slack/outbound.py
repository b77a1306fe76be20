"""A reply as a Slack message."""

from offshift_chassis.bots.platform import Post
from offshift_chassis.bots.wording import choices_of
from offshift_contracts.message import Data
from offshift_slack.markup import escaped, to_mrkdwn

SECTION_CHARACTERS = 3000
# Slack allows 75, and may count a character as two.
LABEL_CHARACTERS = 37
BUTTONS_PER_BLOCK = 25
NOTIFICATION_CHARACTERS = 300
PLAN_STEPS, STEP_CHARACTERS = 12, 100
MARKS = {"completed": "✓", "in_progress": "▸"}
EVENT_TYPE = "offshift_reply"
BLOCK_MARK = "offshift:"
STOP, ANSWER = "stop", "answer"


def message(post: Post) -> Data:
    # The event of a new message is sure to have its blocks. A changed message must not keep a block's id.
    first = _section(to_mrkdwn(post.text)) | ({} if post.replaces else {"block_id": BLOCK_MARK + post.id})
    return {
        "text": escaped(post.text[:NOTIFICATION_CHARACTERS]),
        "parse": "none",
        "blocks": [first, *(_progress(post) if post.kind == "progress" else _choices(post))],
        "metadata": {"event_type": EVENT_TYPE, "event_payload": {"id": post.id}},
    }


def answered(question: str, value: str) -> Data:
    """A question with its answer in place of its buttons. With no `metadata`, Slack keeps the message's mark."""
    note = f"Answered: {value}"
    blocks = [_section(question), {"type": "section", "text": _plain(note)}]
    return {"text": escaped(note[:NOTIFICATION_CHARACTERS]), "parse": "none", "blocks": blocks}


def is_marked(found: Data, post: Post) -> bool:
    return bool(found.get("metadata", {}).get("event_payload", {}).get("id") == post.id)


def _section(mrkdwn: str) -> Data:
    # Without `verbatim`, Slack turns a plain "@here" into a ping.
    return {"type": "section", "text": {"type": "mrkdwn", "text": mrkdwn, "verbatim": True}}


def _progress(post: Post) -> list[Data]:
    lines = [f"{MARKS.get(step.status, '·')} {step.text[:STEP_CHARACTERS]}" for step in post.plan[:PLAN_STEPS]]
    if post.activity and post.activity.text.strip():
        lines.append(f"{post.activity.tool[:STEP_CHARACTERS]}: {post.activity.text}".removeprefix(": "))
    blocks: list[Data] = [{"type": "section", "text": _plain("\n".join(lines))}] if lines else []
    session = f"<{escaped(post.link)}|Session {post.session}>" if post.link else f"`offshift show {post.session}`"
    blocks.append({"type": "context", "elements": [{"type": "mrkdwn", "text": session, "verbatim": True}]})
    if not post.outcome:
        blocks.append({"type": "actions", "elements": [_button(STOP, "Stop", post.prompt or "") | {"style": "danger"}]})
    return blocks


def _choices(post: Post) -> list[Data]:
    if not post.question:
        return []
    choices = [choice for choice in choices_of(post.question) if choice.strip()]
    buttons = [
        _button(f"{ANSWER}:{post.pause}:{post.question.name}:{number}", choice, choice)
        for number, choice in enumerate(choices)
    ]
    starts = range(0, len(buttons), BUTTONS_PER_BLOCK)
    return [{"type": "actions", "elements": buttons[start : start + BUTTONS_PER_BLOCK]} for start in starts]


def _button(action: str, label: str, value: str) -> Data:
    label = label if len(label) <= LABEL_CHARACTERS else f"{label[: LABEL_CHARACTERS - 1]}…"
    return {"type": "button", "action_id": action, "text": _plain(label), "value": value}


def _plain(text: str) -> Data:
    """Slack reads no control sequences in plain text."""
    return {"type": "plain_text", "text": text, "emoji": False}
