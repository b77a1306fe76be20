"""Saved work: keeping it, lending it, publishing it and comparing it."""

from typing import Generic

from offshift_contracts.events import PublishRequested
from offshift_contracts.ids import Commit, Id
from offshift_contracts.message import Done, Reply, ReplyT, Request
from offshift_contracts.values import Checkpoint, Failure


class WorkRequest(Request[ReplyT], Generic[ReplyT]):
    topic = "sessions"

    session: Id


class KeepBlob(WorkRequest[Done]):
    """Copy a piece of a blob from the object store to the database, before any report names the blob."""

    blob: Id
    piece: str


class LendBlob(WorkRequest[Done]):
    """Put a piece of a kept blob back into the object store."""

    piece: str


class SavedWork(Reply):
    repository: str
    base: Commit | None
    checkpoint: Checkpoint | None
    publishing: PublishRequested | None


class GetSavedWork(WorkRequest[SavedWork]):
    pass


class FinishPublish(WorkRequest[Done]):
    """The branch's new tip, or why there is none."""

    prompt: Id
    result: Commit | Failure


class PublisherRequest(Request[ReplyT], Generic[ReplyT]):
    topic = "publisher"


class Diff(Reply):
    patch: str


class GetDiff(PublisherRequest[Diff]):
    """The saved work against the base commit. The caller has checked that its person may read the session."""

    session: Id
