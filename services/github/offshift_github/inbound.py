"""Which of GitHub's webhook events may be a request, and what is kept of each."""

import hmac
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Literal

from offshift_chassis.bots.platform import Delivery, Forged
from offshift_contracts.message import Data, Model

Kind = Literal["comment", "review", "label", "opened"]
KINDS: dict[tuple[str, str | None], Kind] = {
    ("issue_comment", "created"): "comment",
    # A review comes once by itself and once for each of its comments. Together they are one request.
    ("pull_request_review", "submitted"): "review",
    ("pull_request_review_comment", "created"): "review",
    ("issues", "labeled"): "label",
    ("pull_request", "labeled"): "label",
    ("issues", "opened"): "opened",
    ("pull_request", "opened"): "opened",
}
# GitHub signs no time of sending, so a replay could outlast the record of its key. It repeats for three days at most.
OLDEST = timedelta(days=7)


class Happening(Model):
    """Something that a person did in an issue or a pull request, which `title` and `description` are of."""

    kind: Kind
    id: int
    """Of the comment, the review, or else the issue."""
    at: str
    sender: str
    """The login, which its owner can give up and another can take."""
    account: str
    """The sender's id, by which they are linked."""
    text: str
    repository: str
    is_private: bool
    number: int
    is_pull: bool
    title: str
    description: str


def verify(secret: str, headers: Mapping[str, str], body: bytes) -> None:
    expected = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    if not hmac.compare_digest(expected.encode(), headers.get("X-Hub-Signature-256", "").encode(errors="replace")):
        raise Forged("the signature is not that of OFFSHIFT_GITHUB_WEBHOOK_SECRET")


def delivery_of(event: str, payload: Data, label: str) -> Delivery | None:
    """Its key comes from the signed body, so that a replay under another delivery id is a repeat too."""
    kind = KINDS.get((event, payload.get("action")))
    if not kind or payload["sender"]["type"] != "User":
        return None
    issue, repository = payload.get("issue") or payload["pull_request"], payload["repository"]
    spoken = payload.get("comment") or payload.get("review") or issue
    happening = Happening(
        kind=kind,
        id=spoken.get("pull_request_review_id") or spoken["id"],
        at=spoken.get("submitted_at") or spoken["updated_at"],
        sender=payload["sender"]["login"],
        account=str(payload["sender"]["id"]),
        text="" if kind == "label" else spoken["body"] or "",
        repository=repository["full_name"],
        is_private=repository["private"],
        number=issue["number"],
        is_pull="pull_request" in payload or "pull_request" in issue,
        title=issue["title"],
        description=issue["body"] or "",
    )
    if datetime.now(UTC) - datetime.fromisoformat(happening.at) > OLDEST:
        return None
    if kind == "label" and not _is_label(payload.get("label"), label):
        return None
    if kind in ("comment", "opened") and "@" not in happening.text:
        return None
    # One that is opened with the label also comes as labelled.
    if kind == "opened" and any(_is_label(other, label) for other in issue.get("labels", ())):
        return None
    thread = f"{repository['id']}#{happening.number}"
    key = f"{thread}/{kind}/{happening.at if kind == 'label' else happening.id}"
    return Delivery(key=key, thread=thread, payload=happening.model_dump())


def _is_label(label: Data | None, wanted: str) -> bool:
    return bool(label and label["name"].casefold() == wanted.casefold())
