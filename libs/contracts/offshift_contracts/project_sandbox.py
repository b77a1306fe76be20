"""A project's own sandbox: its boot, help when that fails, and the install change."""

from typing import Generic, Literal

from pydantic import Field

from offshift_contracts.access import ProjectsRequest
from offshift_contracts.commands import Line, PromptText
from offshift_contracts.ids import Commit, Id
from offshift_contracts.message import Event, Model, Reply, ReplyT
from offshift_contracts.values import Failure, Outcome
from offshift_contracts.views import SandboxState

SANDBOX_LOG_PREFIX = "sandbox_"

HelpKind = Literal["coding_agent", "setup_assistant"]
StopReason = Literal["asked", "repository_changed", "project_deleted"]


class Helper(Model):
    kind: HelpKind
    agent: str
    model: str | None = None


class HelpView(Model):
    session: str
    kind: HelpKind
    automatic: bool


class FixView(Model):
    session: str = Field(description="The repair whose saved work the boot starts from.")
    accepted: bool = Field(description="Until then, its steps reach only the hosts that an agent may.")


class InstallView(Model):
    session: str
    outcome: Outcome | None = None
    branch: str | None = None
    pull_request: str | None = None
    error: str | None = None


class ProjectSandboxView(Reply):
    state: SandboxState
    reason: str = Field(description="Why it has this state, and what can be done, for a person.")
    session: str | None = Field(description="Of the latest boot.")
    error: str | None
    error_code: str | None
    help: HelpView | None = Field(description="The help that is at work now.")
    tries_left: int
    fix: FixView | None
    install: InstallView | None


class PlannedStep(Model):
    name: str
    does: str = Field(description="The script, its path, or words.")


class BootLook(Reply):
    commit: Commit | None
    source: str = Field(description="Where the steps come from.")
    steps: tuple[PlannedStep, ...]
    missing_secrets: tuple[str, ...] = Field(description="Those that the repository names and the project lacks.")


class ProjectSandboxRequest(ProjectsRequest[ReplyT], Generic[ReplyT]):
    topic = "projects"

    person: Id
    project: Line


class GetProjectSandbox(ProjectSandboxRequest[ProjectSandboxView]):
    pass


class LookAtBoot(ProjectSandboxRequest[BootLook]):
    """What a boot of the default ref would run. It runs nothing."""


class ChangeProjectSandbox(ProjectSandboxRequest[ProjectSandboxView]):
    topic = "projects"

    request: Id = Field(description="A repeated id decides nothing.")


class BootProject(ChangeProjectSandbox):
    """Replace the project's sandbox. It keeps a fix that is not yet published, unless `fresh`."""

    fresh: bool = False
    if_needed: bool = Field(default=False, description="Leave one that is booting, ready or being helped.")
    newest: bool = Field(default=False, description="But replace a ready one if the default branch has moved on.")


class StopProjectSandbox(ChangeProjectSandbox):
    pass


class AskForHelp(ChangeProjectSandbox):
    """A person's own try, which does not count."""

    hint: PromptText | None = None


class AcceptFix(ChangeProjectSandbox):
    fix: Id = Field(description="The repair session whose work the person has read.")


class PublishInstallChange(ChangeProjectSandbox):
    pass


class ProjectSandboxEvent(Event):
    """A change in the projects service's log `sandbox_<project>`."""

    topic = "project_sandbox"


class SandboxRequestGranted(ProjectSandboxEvent):
    request: Id


class ProjectBootStarted(ProjectSandboxEvent):
    session: Id
    person: Id
    seed: Id | None
    accepted: bool
    replaces: tuple[Id, ...] = Field(description="Released first, so that they hold no place in a quota.")


class ProjectBootSucceeded(ProjectSandboxEvent):
    session: Id


class HelpTriesRestored(ProjectSandboxEvent):
    """An ordinary session on the default ref has booted well."""

    session: Id


class ProjectBootFailed(ProjectSandboxEvent):
    """Of the project's own boot, or of an ordinary session's, which then takes its place."""

    session: Id
    person: Id
    base: Commit | None
    failure: Failure


class ProjectSandboxStopped(ProjectSandboxEvent):
    why: StopReason = "asked"


class ErrandDismissed(ProjectSandboxEvent):
    """This boot or help is no longer wanted, and its sandbox is to be released."""

    session: Id
    person: Id


class HelpStarted(ProjectSandboxEvent):
    session: Id
    person: Id
    helper: Helper
    automatic: bool
    hint: str | None = None


class HelpWithheld(ProjectSandboxEvent):
    reason: str


class AssistantRequestedSecret(ProjectSandboxEvent):
    name: str


class AssistantAskedToRetry(ProjectSandboxEvent):
    call: Id


class HelpEnded(ProjectSandboxEvent):
    session: Id
    mended: bool = Field(description="Its saved work is now the fix.")
    reason: str


class FixAccepted(ProjectSandboxEvent):
    fix: Id


class InstallChangeRequested(ProjectSandboxEvent):
    session: Id
    person: Id
    prompt: Id


class InstallFilesWritten(ProjectSandboxEvent):
    prompt: Id = Field(description="The publish that follows.")


class InstallChangeEnded(ProjectSandboxEvent):
    outcome: Outcome
    branch: str | None
    pull_request: str | None = None
    error: str | None
