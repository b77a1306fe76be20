"""Saved work: keeping it, lending it, publishing it and comparing it."""

from base64 import b64decode
from typing import Generic

from pydantic import Field

from offshift_contracts.events import PublishRequested, SessionSpec
from offshift_contracts.ids import Commit, Id
from offshift_contracts.message import Done, Model, Reply, ReplyT, Request
from offshift_contracts.values import Checkpoint, Failure, Note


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


class Step(Model):
    """A prompt that went into the work, and the agent's answer."""

    title: str
    answer: str


class SavedWork(Reply):
    spec: SessionSpec
    title: str
    ref: str | None
    base: Commit | None
    checkpoint: Checkpoint | None
    publishing: PublishRequested | None
    requester: Id | None = Field(description="The person whose prompt is being published.")
    steps: tuple[Step, ...] = Field(description="The last few, oldest first.")
    pull_request: str | None
    branch: str | None = None
    files_chosen: bool = Field(default=False, description="Whether the last publish was of some files only.")
    note: Note | None = Field(default=None, description="The last one, without its pictures.")
    is_note_current: bool = Field(default=True, description="False if the work has changed since.")


class GetSavedWork(WorkRequest[SavedWork]):
    pass


class WholeNote(Reply, Note):
    pass


class GetLastNote(WorkRequest[WholeNote]):
    pass


class FinishPublish(WorkRequest[Done]):
    """The branch's new tip, or why there is none."""

    prompt: Id
    result: Commit | Failure
    branch: str | None = Field(default=None, description="Where the work went, if not to the branch asked for.")
    pull_request: str | Failure | None = Field(default=None, description="Its address, or why the branch has none.")
    head: Commit | None = Field(default=None, description="The commit that was made of the chosen files.")


class PublisherRequest(Request[ReplyT], Generic[ReplyT]):
    topic = "publisher"


class Diff(Reply):
    patch: str
    snapshot: Commit | None = Field(default=None, description="For a `Review` of this patch.")
    is_base64: bool = Field(default=False, description="For a `binary` patch, whose text may be in any encoding.")

    @property
    def content(self) -> bytes:
        return b64decode(self.patch) if self.is_base64 else self.patch.encode()


class GetDiff(PublisherRequest[Diff]):
    """The saved work against the base commit. The caller has checked that its person may read the session."""

    session: Id
    binary: bool = Field(default=False, description="Byte for byte, and with binary files, as `git apply` needs it.")
