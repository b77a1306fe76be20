"""OpenCode, through ACP."""

import json
from typing import ClassVar

from offshift_contracts.values import Cause
from offshift_sandboxes.agents.acp import Acp
from offshift_sandboxes.agents.conversing import MADE_UP_KEY, Json
from offshift_sandboxes.agents.endings import failed
from offshift_sandboxes.agents.interface import Command, Effect, Launch
from offshift_sandboxes.agents.rpc import describe_error
from offshift_supervisor import layout

SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")

# Unless these say that it has its plugin library, it asks npm at each start, and every session shows a refused host.
NO_DOWNLOAD = {
    f"{layout.HOME}/.config/opencode/node_modules/.keep": "",
    f"{layout.HOME}/.config/opencode/package-lock.json": json.dumps(
        {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    ),
}


class OpenCode(Acp):
    conversation_paths: ClassVar[tuple[str, ...]] = (".local/share/opencode",)

    def command(self, launch: Launch) -> Command:
        model = (launch.model or "").removeprefix(f"{launch.provider}/")
        provider: Json = {"options": {"baseURL": f"{launch.model_url}/v1", "apiKey": MADE_UP_KEY}}
        name = "anthropic"
        if launch.provider == "openai":
            # Its own "openai" provider calls /v1/responses, which few other servers have.
            name, provider["npm"] = "offshift", "@ai-sdk/openai-compatible"
        settings: Json = {
            "provider": {name: provider},
            "enabled_providers": [name],
            # Its question tool hangs over ACP.
            "permission": {"*": "allow", "question": "deny"},
            "agent": {"title": {"disable": True}},
            "snapshot": False,
            "share": "disabled",
        }
        if model:
            provider["models"] = {model: {}}
            settings["model"] = f"{name}/{model}"
        environment = {f"OPENCODE_DISABLE_{feature}": "1" for feature in SWITCHED_OFF}
        environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
        return Command([*launch.program, "acp"], environment, NO_DOWNLOAD)

    def tool_name(self, announcement: Json) -> str:
        return str(announcement["title"])

    def prompt_failed(self, error: Json) -> Effect:
        return failed(Cause.MODEL_ERROR, describe_error(error))
