"""What the stand-in holds: repositories, with their issues, pull requests and comments."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.harness import Repository

OWNER, APP_ID, APP = "acme", 4711, "offshift-test"
BOT = f"{APP}[bot]"
# Above 2**31, as GitHub's are.
new_number = itertools.count(3_000_000_000).__next__
IDS = defaultdict(new_number)


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def user(login):
    return {"login": login, "id": IDS[login], "type": "Bot" if login.endswith("[bot]") else "User"}


class Refuse(Exception):
    def __init__(self, status, message, *details):
        self.status, self.body = status, {"message": message, "documentation_url": ""}
        if details:
            self.body["errors"] = [{"code": "custom", "message": detail} for detail in details]


@dataclass
class Comment:
    author: str
    body: str
    id: int = field(default_factory=new_number)
    at: str = field(default_factory=now)
    reactions: list = field(default_factory=list)
    review: int | None = None
    reply_to: int | None = None

    def json(self):
        shown = {"id": self.id, "user": user(self.author), "body": self.body}
        shown |= {"created_at": self.at, "updated_at": self.at}
        if self.review:
            shown |= {
                "pull_request_review_id": self.review,
                "path": "a.txt",
                "line": 1,
                "diff_hunk": "@@ -0,0 +1 @@\n+a",
            }
        return shown | ({"in_reply_to_id": self.reply_to} if self.reply_to else {})


@dataclass
class Issue:
    """With a `head`, it is a pull request."""

    repository: "Hosted"
    number: int
    title: str
    body: str | None
    head: str | None = None
    base: str = "main"
    is_draft: bool = False
    is_fork: bool = False
    state: str = "open"
    merge_commit: str | None = None
    comments: list = field(default_factory=list)
    reviews: dict = field(default_factory=dict)
    reactions: list = field(default_factory=list)

    @property
    def url(self):
        return f"{self.repository.url}/{'pull' if self.head else 'issues'}/{self.number}"

    @property
    def ref(self):
        return f"refs/pull/{self.number}/head"

    def json(self):
        return {
            "id": self.repository.id * 1000 + self.number,
            "number": self.number,
            "html_url": self.url,
            "user": user("member"),
            "title": self.title,
            "body": self.body,
            "state": self.state,
            "updated_at": now(),
        }

    def pull_json(self):
        here = self.repository.json()
        return self.json() | {
            "draft": self.is_draft,
            "head": {"ref": self.head, "sha": self.tip(), "repo": here | {"id": 1} if self.is_fork else here},
            "base": {"ref": self.base, "repo": here},
            "merged_at": self.merge_commit and now(),
        }

    def tip(self):
        git = self.repository.git
        if self.state == "open" and not self.is_fork:
            git.git("update-ref", self.ref, f"refs/heads/{self.head}")
        return git.head(self.ref)

    def close(self):
        self.tip()
        self.state = "closed"

    def squash(self):
        """Merge it as one new commit, and delete its branch."""
        git = self.repository.git
        self.close()
        tree = git.git("merge-tree", "--write-tree", self.base, self.ref)
        self.merge_commit = git.git("commit-tree", tree, "-p", self.base, "-m", self.title)
        git.git("update-ref", f"refs/heads/{self.base}", self.merge_commit)
        git.git("branch", "-D", self.head)


@dataclass
class Hosted:
    name: str
    git: Repository
    url: str
    is_private: bool = True
    has_app: bool = True
    takes_drafts: bool = True
    grants_workflows: bool = False
    id: int = field(default_factory=new_number)
    issues: list = field(default_factory=list)
    pushers: list = field(default_factory=list)
    readers: list = field(default_factory=list)
    """The grants of those who pushed, and of those who fetched."""

    def __str__(self):
        return f"{self.url}.git"

    @property
    def pulls(self):
        return [issue for issue in self.issues if issue.head]

    def json(self):
        return {
            "id": self.id,
            "full_name": f"{OWNER}/{self.name}",
            "private": self.is_private,
            "default_branch": "main",
        }

    def add_issue(self, title="Something is wrong", body=None, **more):
        self.issues.append(issue := Issue(self, len(self.issues) + 1, title, body, **more))
        return issue

    def add_pull(self, files, branch="feature", is_fork=False):
        """A person's pull request."""
        self.git.commit(files, "Try something", branch)
        pull = self.add_issue("Try something", "My own words.", head=branch)
        if is_fork:
            pull.tip()
            pull.is_fork = True
            self.git.git("branch", "-D", branch)
        return pull
