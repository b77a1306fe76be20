"""What offshift reads of a pull request."""

from offshift_contracts.message import Model


class Repository(Model):
    id: int
    full_name: str
    default_branch: str


class Side(Model):
    ref: str
    sha: str


class Base(Side):
    repo: Repository


class Head(Side):
    repo: Repository | None
    """None once a fork is deleted."""


class PullRequest(Model):
    number: int
    html_url: str
    state: str
    body: str | None
    head: Head
    base: Base
    merged_at: str | None
    merge_commit_sha: str | None = None

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def is_from_fork(self) -> bool:
        return self.head.repo is None or self.head.repo.id != self.base.repo.id
