"""The agent card. Anyone may read it, so it names no project."""

from importlib.metadata import version
from typing import Any

from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict

RPC_PATH = "/a2a"


def card_of(server_url: str) -> dict[str, Any]:
    """With the fields of both versions of the protocol."""
    bearer = types.SecurityScheme(http_auth_security_scheme=types.HTTPAuthSecurityScheme(scheme="bearer"))
    skill = types.AgentSkill(
        id="work-on-repository",
        name="Work on a repository",
        description=(
            "Describe a change or ask a question. The first message's metadata may name the `target` (a project or a"
            " git URL), `ref`, `agent` and `model`. Later messages in the same context carry on with the same work."
        ),
        tags=["code", "git", "pull-request"],
        examples=["Fix the failing test in tests/test_dates.py"],
    )
    card = types.AgentCard(
        name="offshift",
        description="Runs a coding agent on a repository in a sandbox, and returns its answer, diff and pull request.",
        version=version("offshift"),
        supported_interfaces=[
            types.AgentInterface(url=server_url + RPC_PATH, protocol_binding="JSONRPC", protocol_version=protocol)
            for protocol in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=True),
        security_schemes={"token": bearer},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=["text/plain", "application/json"],
        default_output_modes=["text/plain", "text/x-diff", "application/json"],
        skills=[skill],
    )
    return agent_card_to_dict(card)
