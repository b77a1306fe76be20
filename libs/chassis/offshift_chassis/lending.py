"""Tools that a service lends to an errand. Each is a model, whose docstring describes it."""

from collections.abc import Mapping

from pydantic import ValidationError

from offshift_chassis.bus import describe
from offshift_contracts.message import Model
from offshift_contracts.problems import Refusal
from offshift_contracts.tools import CallTool, Tool


def listed(tools: Mapping[str, type[Model]]) -> tuple[Tool, ...]:
    return tuple(
        Tool(name=name, description=tool.__doc__ or "", input_schema=tool.model_json_schema())
        for name, tool in tools.items()
    )


def arguments_of(request: CallTool, tools: Mapping[str, type[Model]]) -> Model:
    if request.tool not in tools:
        raise Refusal("unknown_tool", f"the tools are: {', '.join(tools)}")
    try:
        return tools[request.tool].model_validate(request.arguments)
    except ValidationError as error:
        raise Refusal("invalid_request", describe(error)) from None
