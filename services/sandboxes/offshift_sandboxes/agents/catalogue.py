"""The agents by name."""

from offshift_sandboxes.agents.acp import Acp
from offshift_sandboxes.agents.claude import Claude
from offshift_sandboxes.agents.codex import Codex
from offshift_sandboxes.agents.interface import Agent
from offshift_sandboxes.agents.opencode import OpenCode
from offshift_sandboxes.agents.shell import Shell

BUILT_IN: dict[str, type[Agent]] = {"claude": Claude, "codex": Codex, "opencode": OpenCode, "shell": Shell}


def agent_type(name: str) -> type[Agent]:
    """Any other name is an agent that an operator configured, and those speak ACP."""
    return BUILT_IN.get(name, Acp)
