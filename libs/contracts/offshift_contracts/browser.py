"""A sandbox's browser, addressed by the session whose sandbox it serves.

A browser has windows, which share no cookies. Each opens at the app's start page with the project's saved sign-in,
and has its own recording. The session's own agent and a person use the window `main`.
"""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal

from pydantic import Field, StringConstraints

from offshift_contracts.ids import Id
from offshift_contracts.message import Done, Model, Reply, ReplyT, Request
from offshift_contracts.steps import Step, Steps
from offshift_contracts.tools import ToolList, ToolReply

UNAVAILABLE = "browser_unavailable"
NOT_RUNNING = "browser_not_running"
TAKEN_OVER = "browser_taken_over"
MAIN_WINDOW = "main"
START_SECONDS = 60
WIDTH, HEIGHT = 1280, 720
ARTIFACT_PIECE_BYTES = 700_000
MOST_GESTURES = 200

Group = Literal["core", "testing", "vision", "pdf"]
SignInOutcome = Literal["signed_in", "failed", "unsupported", "error"]


class BrowserRequest(Request[ReplyT], Generic[ReplyT]):
    topic = "browser"


class AtBrowser(BrowserRequest[ReplyT], Generic[ReplyT]):
    """What starts a browser needs `run_session`, and `START_SECONDS` of patience.

    It may be refused with 409 `sandbox_not_ready`, 429 `quota_exceeded` or 422 `browser_unavailable`.
    """

    topic = "browser"

    person: Id
    session: Id


class SignInResult(Reply):
    outcome: SignInOutcome
    detail: str


class BrowserView(Reply):
    session: Id
    running: bool
    started_now: bool = Field(default=False, description="Whether this very start started it, also when repeated.")
    started_at: datetime | None = None
    sign_in: SignInResult | None = Field(default=None, description="Null if the project has no test account.")
    driver: Id | None = Field(default=None, description="The person who has taken it over.")
    stopped_because: str | None = Field(default=None, description="Why the last one ended.")


class StartBrowser(AtBrowser[BrowserView]):
    """One that is running is reused. The minutes are charged to the person who started it."""

    start: Id


class StopBrowser(AtBrowser[BrowserView]):
    """Answered when Chromium is gone, the recordings are complete and the minutes are counted. Twice does no harm."""

    start: Id | None = Field(
        default=None,
        description="Take back only this start: the browser stops when no other start holds it."
        " Evaluations may do so whatever has become of the person's rights.",
    )


class EndBrowser(BrowserRequest[Done]):
    """From one replica to the one that has this sandbox's browser."""

    session: Id
    sandbox: Id
    reason: str


class GetBrowser(AtBrowser[BrowserView]):
    pass


class SignIn(AtBrowser[SignInResult]):
    """Fill in the app's form with the test account, and save the state if that worked. Starts the browser."""

    request: Id


class SaveSignIn(AtBrowser[Done]):
    """Keep the cookies and storage of the window that this person has taken over as the project's sign-in."""


class ListBrowserTools(BrowserRequest[ToolList]):
    """Instant, and empty without Chromium."""

    groups: tuple[Group, ...] = ("core", "testing")


class RecordedStep(Model):
    number: int = Field(description="In its recording, from 1.")
    step: Step = Field(description="What was typed into a password field is masked.")
    at: datetime
    url: str = Field(description="Afterwards; on the app's own origin, only the path.")
    error: str | None = None
    screenshot: Id | None = Field(default=None, description="An artifact: the page afterwards.")


class Driven(Reply):
    reply: ToolReply
    recording: Id
    steps: tuple[RecordedStep, ...] = Field(description="What the call did or checked; none if it only looked.")
    url: str


class DriveBrowser(AtBrowser[Driven]):
    """A tool call in a window of the sender's naming, which opens on first use. The browser must be running.

    Refused with 409 `browser_not_running` or `browser_taken_over`. A tool's own failure is a failed `reply`.
    """

    window: Id
    call: Id = Field(description="Tells a repeat of this request from a second call.")
    tool: str
    arguments: dict[str, Any]
    own_origin: bool = Field(default=False, description="The window opens no page outside the app's origin.")


class CloseWindow(AtBrowser[Done]):
    """Completes its recording, if it is open. Evaluations may do so whatever has become of the person's rights."""

    window: Id


class Replayed(Reply):
    passed: bool
    failed_step: int | None = Field(default=None, description="From 1; 0 if the start page did not open.")
    reason: str | None = None
    screenshot: Id | None = Field(description="An artifact: the page at the end.")
    recording: Id
    seconds: float


class Replay(AtBrowser[Replayed]):
    """Run steps in a new window of the running browser. Several may run at once.

    A repeat joins the first or gets its result, so ask with `patience=None`. If the browser ends first, it is
    refused with 409 `browser_not_running` and the reason.
    """

    replay: Id
    steps: Steps
    title: str = ""
    signed_in: bool = Field(default=True, description="Whether the window has the saved sign-in.")
    own_origin: bool = Field(default=False, description="The window opens no page outside the app's origin.")


class RecordingSummary(Model):
    recording: Id
    session: Id
    title: str
    started_at: datetime
    ended_at: datetime | None
    video: Id | None = Field(description="An artifact, once the recording has ended, unless nothing was shown.")
    size: int = Field(description="In bytes.")
    capped: bool = Field(description="It reached the size limit, and later pictures were left out.")


class RecordingView(RecordingSummary, Reply):
    steps: tuple[RecordedStep, ...]


class RecordingList(Reply):
    recordings: tuple[RecordingSummary, ...]


class ListRecordings(AtBrowser[RecordingList]):
    """The newest first."""


class GetRecording(BrowserRequest[RecordingView]):
    person: Id
    recording: Id


class DeleteRecording(BrowserRequest[Done]):
    person: Id
    recording: Id


class ArtifactPiece(Reply):
    media_type: str
    size: int = Field(description="Of the whole artifact.")
    data: str = Field(repr=False, description="Base64, of at most `ARTIFACT_PIECE_BYTES` bytes.")


class ReadArtifact(BrowserRequest[ArtifactPiece]):
    """A screenshot, video or PDF. The gateway serves it at `/api/v1/artifacts/{artifact}`."""

    person: Id
    artifact: Id
    offset: Annotated[int, Field(ge=0, lt=2**31 - 1)] = 0


class Frame(Reply):
    number: int
    data: str | None = Field(repr=False, description="A JPEG in base64; null if none came after the one asked about.")
    url: str
    driver: Id | None


class GetFrame(AtBrowser[Frame]):
    """The picture of the window that was used last, as soon as its number is not `after`, or in `wait` seconds."""

    after: int = 0
    wait: Annotated[float, Field(ge=0, le=25)] = 0


class TakeOver(AtBrowser[BrowserView]):
    """While a person drives, tool calls are refused and nothing is recorded. It lapses when they stop watching."""

    drive: bool = Field(default=True, description="False gives it back.")


class Gesture(Model):
    """Positions are in the frame's pixels."""

    kind: Literal["move", "down", "up", "click", "scroll", "key", "text", "navigate"]
    x: Annotated[float, Field(ge=0, le=WIDTH)] = 0
    y: Annotated[float, Field(ge=0, le=HEIGHT)] = 0
    by: Annotated[float, Field(ge=-100_000, le=100_000)] = Field(default=0, description="Pixels to scroll down.")
    value: Annotated[str, StringConstraints(max_length=10_000)] = Field(
        default="", repr=False, description="A key such as `Enter` or `Control+a`, a text, or a URL."
    )


class SendGestures(AtBrowser[Done]):
    request: Id
    gestures: Annotated[tuple[Gesture, ...], Field(max_length=MOST_GESTURES)]
