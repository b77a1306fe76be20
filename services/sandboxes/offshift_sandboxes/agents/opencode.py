"""OpenCode, through ACP."""

import json
from collections.abc import Iterable, Iterator
from typing import ClassVar

from offshift_contracts.limits import ANSWER_CHARACTERS
from offshift_contracts.transcript import ToolCall
from offshift_contracts.values import Cause
from offshift_sandboxes.agents.acp import Acp
from offshift_sandboxes.agents.conversing import INSTRUCTIONS_FILE, MADE_UP_KEY, Json, Said, plan
from offshift_sandboxes.agents.endings import failed
from offshift_sandboxes.agents.interface import TOOLS_NAME, Command, Effect, Finished, Launch
from offshift_sandboxes.agents.rpc import describe_error
from offshift_supervisor import layout

SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")

# ACP does not say when a model request is repeated, so a plugin does, just before the new request.
# It says how each reply finished, since ACP calls one that was cut off at the limit of tokens an ordinary end.
# It also withdraws the search tools if ripgrep is missing, as they would fail trying to download it.
RETRY_NOTICE, FINISH_NOTICE = "_offshift/retrying", "_offshift/finished"
PLUGIN = """
const retrying = new Set()
const notify = (method, params) => process.stdout.write(JSON.stringify({ method, params }) + "\\n")
export const Offshift = async () => ({
  config: async ({ permission }) => {
    if (!Bun.which("rg")) Object.assign(permission, { grep: "deny", glob: "deny" })
  },
  event: async ({ event }) => {
    if (event.type === "session.status" && event.properties.status.type === "retry")
      retrying.add(event.properties.sessionID)
    const part = event.type === "message.part.updated" && event.properties.part
    if (part?.type === "step-finish") notify("FINISH", { sessionId: part.sessionID, reason: part.reason })
  },
  "chat.params": async ({ sessionID }) => {
    if (retrying.delete(sessionID)) notify("RETRY", { sessionId: sessionID })
  },
})
""".replace("RETRY", RETRY_NOTICE).replace("FINISH", FINISH_NOTICE)

CONFIGURATION = f"{layout.HOME}/.config/opencode"
FILES = {
    f"{CONFIGURATION}/plugin/offshift.js": PLUGIN,
    # Unless these say that it has its plugin library, it asks npm at each start, which shows as a refused host.
    f"{CONFIGURATION}/node_modules/.keep": "",
    f"{CONFIGURATION}/package-lock.json": '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}',
}


class OpenCode(Acp):
    conversation_paths: ClassVar[tuple[str, ...]] = (".local/share/opencode",)
    is_configurable: ClassVar[bool] = True

    held_kind: Said = "text"
    held_text: str = ""
    """The passage being streamed, kept back until it is known not to be part of a reply that broke off."""

    is_cut_off: bool = False
    """The model's last reply ran into its limit of tokens."""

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
        if launch.instructions:
            settings["instructions"] = [INSTRUCTIONS_FILE]
        if launch.only_tools:
            settings["permission"] = {"*": "deny", f"{TOOLS_NAME}_*": "allow"}
            # The repository's own settings could add plugins and servers, which run commands.
            environment["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
        environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
        return Command([*launch.program, "acp"], environment, {**FILES, INSTRUCTIONS_FILE: launch.instructions})

    def begin(self, launch: Launch) -> Iterable[Effect]:
        if launch.provider == "openai" and not launch.model:
            return [failed(Cause.AGENT_START_FAILED, "On an OpenAI-compatible endpoint, OpenCode needs --model.")]
        self.held_text, self.is_cut_off = "", False
        return super().begin(launch)

    def notified(self, method: str, params: Json) -> Iterator[Effect]:
        if method == RETRY_NOTICE and params["sessionId"] == self.conversation:
            self.held_text = self.answer = ""
        if method == FINISH_NOTICE and params["sessionId"] == self.conversation:
            self.is_cut_off = params["reason"] == "length"
        yield from super().notified(method, params)

    def ending(self, stop_reason: str) -> Finished:
        return super().ending("max_tokens" if self.is_cut_off and stop_reason == "end_turn" else stop_reason)

    def chunk(self, kind: Said, text: str, is_first: bool) -> Iterator[Effect]:
        if is_first or kind != self.held_kind or len(self.held_text) > ANSWER_CHARACTERS:
            yield from self._release()
        self.held_kind = kind
        self.held_text += text

    def _release(self) -> Iterator[Effect]:
        text, self.held_text = self.held_text, ""
        return self.passage(self.held_kind, text)

    def updated(self, update: Json) -> Iterator[Effect]:
        match update:
            case {"sessionUpdate": "tool_call", "title": title, "status": "pending"}:
                # The title is the tool's name, and the input is still a placeholder.
                update = {**update, "name": title, "rawInput": None}
            case {"status": "completed", "rawOutput": {"metadata": {"exit": status}}} if status != 0:
                update = {**update, "status": "failed"}
        for effect in super().updated(update):
            if isinstance(effect, ToolCall):
                yield from self._release()
            yield effect
            if isinstance(effect, ToolCall) and effect.tool == "todowrite":
                yield plan(effect.input["todos"])

    def answered(self, method: str, result: Json) -> Iterator[Effect]:
        yield from self._release()
        yield from super().answered(method, result)

    def prompt_failed(self, error: Json) -> Effect:
        return failed(Cause.MODEL_ERROR, describe_error(error).removeprefix("Internal error: "))
