"""People on GitHub: what they do changes the stand-in, and gives the delivery that GitHub would send."""

import hmac
import json
import tempfile
import uuid

from tests.bots import world
from tests.bots.driver import BotDriver, Signed
from tests.bots.github import description
from tests.bots.github.stand_in import GitHub
from tests.bots.github.state import APP, BOT, IDS, Comment, new_number, now, user

SECRET = "made-up-webhook-secret"
EVENTS = (
    *("issue-comment-created", "issues-labeled", "issues-opened", "pull-request-labeled", "pull-request-opened"),
    *("pull-request-review-submitted", "pull-request-review-comment-created"),
)
PROGRESS = "<!-- offshift progress "


def sign(event, body, secret=SECRET):
    signature = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    headers = {"X-GitHub-Event": event, "X-GitHub-Delivery": str(uuid.uuid4()), "X-Hub-Signature-256": signature}
    return Signed(headers | {"Content-Type": "application/json"}, body)


class Driver(BotDriver):
    name = "github"

    def __init__(self, repositories):
        self._directory = tempfile.TemporaryDirectory()
        super().__init__(GitHub(self._directory.name), repositories)

    def __exit__(self, *_):
        with self._directory:
            super().__exit__()

    def settings(self):
        return self.stand_in.settings | {
            "github_write_seconds": 0,
            "github_webhook_secret": SECRET,
            "github_catch_up_seconds": 1,
        }

    def prepare(self, stack):
        for name, repository in self.repositories.items():
            world.add_project(stack, f"github-{name}", self.stand_in.host(name, repository))

    def account(self, sender):
        return str(IDS[sender])

    def new_thread(self, project="shop"):
        return self.stand_in.repositories[project].add_issue()

    def say(self, thread, text, sender="member"):
        return self.comment(thread, f"@{APP} {text}", sender)

    def stop(self, thread):
        return self.say(thread, "stop")

    def say_as_bot(self, thread, text):
        return self.say(thread, text, "other[bot]")

    def forgeries(self, signed):
        return [sign(signed.headers["X-GitHub-Event"], signed.body, "another-secret")]

    def replies(self, thread):
        return [text for text in _posted(thread) if not text.startswith(PROGRESS)]

    def progress(self, thread):
        return "\n".join(text for text in _posted(thread) if text.startswith(PROGRESS))

    def comment(self, issue, text, sender="member"):
        issue.comments.append(comment := Comment(sender, text))
        about = issue.json() | ({"pull_request": {"html_url": issue.url}} if issue.head else {})
        return self._event("issue_comment", "created", issue, sender, issue=about, comment=comment.json())

    def label(self, issue, name, sender="member"):
        return self._about(issue, "labeled", sender, label={"name": name})

    def open(self, issue, sender="member"):
        return self._about(issue, "opened", sender)

    def review(self, pull, summary, *texts, state="COMMENTED", reply_to=None, sender="member"):
        """One delivery for each inline comment, and one for the review."""
        review = {"id": new_number(), "body": summary, "state": state, "submitted_at": now()}
        pull.reviews[review["id"]] = review
        pull.comments += (comments := [Comment(sender, text, review=review["id"], reply_to=reply_to) for text in texts])
        about, sent = {"pull_request": pull.pull_json()}, review | {"body": summary or None, "state": state.lower()}
        return [
            *(
                self._event("pull_request_review_comment", "created", pull, sender, comment=c.json(), **about)
                for c in comments
            ),
            self._event("pull_request_review", "submitted", pull, sender, review=sent, **about),
        ]

    def listed(self, signed, status):
        """The delivery as GitHub keeps it for three days."""
        payload, event = json.loads(signed.body), signed.headers["X-GitHub-Event"]
        listed = {"id": new_number(), "delivered_at": now(), "event": event, "action": payload["action"]}
        return listed | {"status_code": status, "request": {"payload": payload}}

    def _about(self, issue, action, sender, **more):
        if issue.head:
            return self._event("pull_request", action, issue, sender, pull_request=issue.pull_json(), **more)
        return self._event("issues", action, issue, sender, issue=issue.json(), **more)

    def _event(self, event, action, where, sender, /, **parts):
        schema = description.webhooks(*EVENTS)[f"{event}-{action}".replace("_", "-")]
        parts |= {"action": action, "repository": where.repository.json(), "sender": user(sender)}
        return sign(event, json.dumps(schema.complete(parts)).encode())


def _posted(thread):
    return [comment.body for comment in thread.comments if comment.author == BOT]
