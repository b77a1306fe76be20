"""A session as callers read it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from offshift_contracts.message import Model, Reply
from offshift_contracts.values import Answer, Changes, Note, Outcome, Question

Status = Literal["queued", "booting", "working", "retrying", "waiting", "publishing", "idle", "failed"]
SandboxState = Literal["booting", "ready", "failed", "stopped"]


class PromptView(Model):
    prompt: str
    title: str
    sender: str
    stage: Literal["queued", "running", "waiting", "publishing", "settled"]
    outcome: Outcome | None
    answer: str
    error: str | None
    error_code: str | None


class PauseView(Model):
    pause: int
    questions: tuple[Question, ...]
    answers: tuple[Answer, ...]
    expires_at: datetime


class Usage(Model):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class SessionSummary(Model):
    session: str
    status: Status
    reason: str = Field(description="Why the session has this status, for a person.")
    outcome: Outcome | None = Field(description="Of the last prompt or publish; null until that has settled.")
    title: str
    project: str | None = None
    errand: str | None = Field(default=None, description="Set if a service started it, such as `repair`.")
    repository: str
    agent: str
    owner: str
    branch: str | None
    started_at: datetime


class SessionView(SessionSummary, Reply):
    error: str | None
    error_code: str | None
    pull_request: str | None = None
    sandbox: SandboxState
    notice: str | None = None
    ref: str | None
    base: str | None = Field(description="The commit that the session started from.")
    changes: Changes
    usage: Usage
    pause: PauseView | None
    prompts: tuple[PromptView, ...]
    publishes: tuple[PromptView, ...] = Field(description="Each time that someone asked to publish again.")
    notes: tuple[Note, ...] = Field(default=(), description="Without their pictures, which are in the events.")
    position: int = Field(description="The last event that this view includes.")

    @property
    def unfinished(self) -> list[PromptView]:
        """The one that is under way first, then those that are queued."""
        unsettled = (each for each in (*self.prompts, *self.publishes) if each.outcome is None)
        return sorted(unsettled, key=lambda each: each.stage == "queued")


class SessionList(Reply):
    sessions: tuple[SessionSummary, ...]


class ExecutionView(Reply):
    disabled: bool = False
    reason: str = ""
