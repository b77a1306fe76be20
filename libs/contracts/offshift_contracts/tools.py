"""Tools that a service lends to the agent of its errand. The host asks the service that `Errand.tools` names."""

from typing import Any, Generic

from pydantic import Field

from offshift_contracts.ids import Id
from offshift_contracts.message import Model, Reply, ReplyT, Request
from offshift_contracts.values import Question


class ToolsRequest(Request[ReplyT], Generic[ReplyT]):
    """The host vouches for `session` and `project`. All else comes from the sandbox."""

    topic = "tools"

    session: Id
    project: str | None


class Tool(Model):
    name: str
    description: str
    input_schema: dict[str, Any] = Field(description="JSON Schema without `$ref`, which some providers refuse.")


class ToolList(Reply):
    tools: tuple[Tool, ...]


class ListTools(ToolsRequest[ToolList]):
    pass


class Image(Model):
    media_type: str = Field(description="`image/png` or `image/jpeg`.")
    data: str = Field(description="In base64.", repr=False)


class ToolReply(Reply):
    text: str
    images: tuple[Image, ...] = ()
    failed: bool = False
    questions: tuple[Question, ...] = Field(default=(), description="They pause the prompt when the turn ends.")


class CallTool(ToolsRequest[ToolReply]):
    """A refusal reaches the agent as a failed call."""

    call: Id = Field(description="Tells a repeat of this request from a second call.")
    tool: str
    arguments: dict[str, Any]
