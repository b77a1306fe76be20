"""A session's events as a person reads them. Events of types that are not known here are passed over."""

from offshift_cli.client.api import Json
from offshift_cli.client.terminal import BOLD, CYAN, DIM, RED, YELLOW, Screen, one_line

TITLE_WIDTH = 160
OWN_TOOLS = "mcp__offshift__"
PLAN_MARKS = {"completed": "[x]", "in_progress": "[>]"}


def event_name(record: Json) -> str:
    return str(record["type"].split(".")[2])


class Progress:
    def __init__(self, screen: Screen, *, with_prompts: bool = False) -> None:
        self.screen, self._with_prompts = screen, with_prompts
        self.has_shown_words = False
        self._is_booting = False

    def show(self, name: str, data: Json) -> None:
        screen = self.screen
        match name:
            case "text":
                self.has_shown_words |= not data["parent"]
                screen.run(f"text {data['parent']}", data["text"], DIM if data["parent"] else "")
            case "output":
                self.has_shown_words |= not self._is_booting
                screen.run(data["stream"], data["text"], DIM if self._is_booting else "")
            case "tool_call":
                indent = "  " if data["parent"] else ""
                title = "" if data["title"] == data["tool"] else f": {one_line(data['title'], TITLE_WIDTH)}"
                screen.line(f"{indent}> {one_line(data['tool'].removeprefix(OWN_TOOLS), 40)}{title}", CYAN)
            case "tool_result" if data["failed"]:
                screen.line(f"  failed: {one_line(data['text'], TITLE_WIDTH)}", DIM)
            case "plan":
                for step in data["steps"]:
                    screen.line(f"  {PLAN_MARKS.get(step['status'], '[ ]')} {one_line(step['text'], TITLE_WIDTH)}", DIM)
            case "prompt_queued" if self._with_prompts:
                asked = one_line(data["text"], TITLE_WIDTH) if data["kind"] == "prompt" else "publish again"
                screen.line(f"Prompt {data['prompt']}: {asked}", BOLD)
            case "boot_step_started":
                self._is_booting = True
                screen.line(f"* {data['step']}", DIM)
            case "sandbox_ready":
                self._is_booting = False
                screen.line("* sandbox ready", DIM)
            case "turn_started":
                self.has_shown_words = False
            case "host_refused":
                screen.line(f"! refused {one_line(data['host'], 260)}: {data['reason']}", YELLOW)
            case "model_failed":
                screen.line(f"! a model request failed, and may be retried: {one_line(data['message'], 400)}", YELLOW)
            case "error_reported" if not data["fatal"]:
                screen.line(f"! {data['failure']['message']}", YELLOW)
            case "input_answered":
                screen.line(f"* answered: {', '.join(answer['name'] for answer in data['answers'])}", DIM)
            case "stop_requested":
                screen.line("* stopping", DIM)
            case "publish_requested":
                screen.line(f"* publishing {data['branch']}", DIM)

    def show_other_outcome(self, settled: Json) -> None:
        """The end of a prompt other than the one that the command reports on."""
        failure = settled["failure"]
        reason = f": {failure['message']}" if failure else ""
        self.screen.line(f"* prompt {settled['prompt']} {settled['outcome']}{reason}", RED if failure else DIM)
