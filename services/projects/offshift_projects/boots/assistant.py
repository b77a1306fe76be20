"""The setup assistant's four tools, and the keeping of the secrets that it requests."""

from typing import Annotated

from pydantic import Field

from offshift_chassis.bus import Bus
from offshift_chassis.lending import arguments_of, listed
from offshift_contracts.access import HoldSecrets, check_variable
from offshift_contracts.message import Model
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import GetSessionSpec
from offshift_contracts.tools import CallTool, ListTools, ToolList, ToolReply
from offshift_contracts.values import Question
from offshift_projects.boots.errands import ASSISTANT
from offshift_projects.boots.harmless import check_harmless
from offshift_projects.boots.history import read_history
from offshift_projects.boots.rules import assistant_in
from offshift_projects.boots.sandboxes import ProjectSandboxes
from offshift_projects.projects import Projects
from offshift_projects.state import Project
from offshift_projects.values import Values

Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$", description="The environment variable.")]


class ReadStepLog(Model):
    """Read the end of what a step of the failed boot printed, and which variables the project has."""

    step: str = Field(default="", description="By default, the step that failed.")


class SetValue(Model):
    """Give the project an environment variable that is not secret. One that a person has set cannot be changed."""

    name: Name
    value: str = Field(max_length=4096)


class RequestSecret(Model):
    """Ask a person for a password, key or token. The project keeps it, and you never see it."""

    name: Name
    why: str = Field(min_length=1, max_length=2000, description="What it is for, and where to find it.")


class RetryBoot(Model):
    """Boot again when your turn ends. You can do this once, so first supply all that is missing."""


TOOLS: dict[str, type[Model]] = {
    "read_step_log": ReadStepLog,
    "set_value": SetValue,
    "request_secret": RequestSecret,
    "retry_boot": RetryBoot,
}


class Assistant:
    def __init__(self, bus: Bus, projects: Projects, values: Values, sandboxes: ProjectSandboxes) -> None:
        self._bus, self._projects, self._values, self._sandboxes = bus, projects, values, sandboxes

    def register(self) -> None:
        self._bus.on(ListTools, self._list, senders={"sandboxes"})
        self._bus.on(CallTool, self._call, senders={"sandboxes"})

    async def keep_secrets(self, answers: HoldSecrets) -> None:
        """Keep those that the assistant requested, or refuse if the person who answers may not set them."""
        project = await self._project_of(answers.session) if answers.project else None
        help = (await self._sandboxes.read(project.id)).help_in(answers.session) if project else None
        if project and help and (requested := [name for name in answers.values if name in help.secrets]):
            values = {name: answers.values[name] for name in requested if not _is_a_persons(project, name)}
            await self._values.set_for_assistant(answers.person, project.name, values, secret=True)

    async def _list(self, request: ListTools, sender: str) -> ToolList:
        return ToolList(tools=listed(TOOLS))

    async def _call(self, request: CallTool, sender: str) -> ToolReply:
        session, project = request.session, await self._project_of(request.session)
        if not project:
            raise Refusal("help_over", "this session is no project's setup assistant")
        state = await self._sandboxes.read(project.id)
        person = assistant_in(state, session).started.person
        match asked := arguments_of(request, TOOLS):
            case ReadStepLog():
                assert state.boot
                return await self._read_log(project, state.boot.session, asked.step)
            case SetValue():
                check_harmless(asked.name, asked.value)
                await self._values.set_for_assistant(person, project.name, {asked.name: asked.value}, secret=False)
                return ToolReply(text=f"{asked.name} is set.")
            case RequestSecret():
                check_variable(asked.name, "")
                if _is_a_persons(project, asked.name):
                    raise Refusal("set_by_person", f"a person has set {asked.name}, so it stays")
                await self._sandboxes.decide(
                    project.id, lambda it: it.request_secret(session, asked.name), actor=person, cause=request.tool
                )
                text = f"{asked.why}\nThe project {project.name} will keep this secret."
                return ToolReply(
                    text="A person will be asked when you end your turn. Your next message says if they gave it.",
                    questions=(Question(name=asked.name, kind="secret", text=text),),
                )
        await self._sandboxes.decide(
            project.id, lambda it: it.ask_to_retry(session, request.call), actor=person, cause=request.tool
        )
        return ToolReply(text="The boot starts again when you have finished. End your turn now.")

    async def _read_log(self, project: Project, boot: str, step: str) -> ToolReply:
        history = await read_history(self._bus, boot)
        step = step or history.last_step
        if step not in history.outputs:
            return ToolReply(text=f"The steps that ran are: {', '.join(history.outputs)}", failed=True)
        names = ", ".join(f"{name} ({value.set.source})" for name, value in project.values.items()) or "none"
        return ToolReply(
            text=f"The project's variables and secrets: {names}\nThe log of {step}:\n{history.log_of(step)}"
        )

    async def _project_of(self, session: str) -> Project | None:
        spec = (await self._bus.ask(GetSessionSpec(session=session))).spec
        is_assistant = spec.errand and spec.errand.name == ASSISTANT
        return await self._projects.find(spec.project_id) if is_assistant and spec.project_id else None


def _is_a_persons(project: Project, name: str) -> bool:
    return name in project.values and project.values[name].set.source != "setup_assistant"
