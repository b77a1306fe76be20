"""Waiting for a prompt: showing what happens, passing on questions, and reporting its outcome."""

import json
import sys

from offshift_cli.client import questions
from offshift_cli.client.api import Api, Json, session_path
from offshift_cli.client.progress import Progress, event_name
from offshift_cli.client.results import about_prompt, print_json, print_outcome, unfinished_prompts
from offshift_cli.client.terminal import Screen, notice


def await_prompt(api: Api, view: Json, *, after: int, as_json: bool) -> int:
    """Wait for the prompt that this reply has queued, showing the events after `after`. Returns the exit status."""
    return Waiter(api, view, as_json=as_json).wait({view["prompt"]} & _unfinished_ids(view), view["prompt"], after)


def await_session(api: Api, view: Json, *, replay: bool, as_json: bool) -> int:
    """Wait for all that is unfinished now, and report on the last prompt. Returns the exit status."""
    awaited = _unfinished_ids(view)
    last = None
    for kind in ("publishes", "prompts"):
        if any(prompt["prompt"] in awaited for prompt in view[kind]):
            last = view[kind][-1]["prompt"]
    if not awaited and not view["publishes"]:
        last = view["prompts"][-1]["prompt"]
    waiter = Waiter(api, view, as_json=as_json, with_prompts=replay)
    return waiter.wait(awaited, last, 0 if replay else view["position"])


def _unfinished_ids(view: Json) -> set[str]:
    return {prompt["prompt"] for prompt in unfinished_prompts(view)}


class Waiter:
    def __init__(self, api: Api, view: Json, *, as_json: bool, with_prompts: bool = False) -> None:
        self._api, self._view, self._as_json = api, view, as_json
        self._session: str = view["session"]
        self._progress = Progress(Screen(sys.stdout), with_prompts=with_prompts)
        self._handled_pause: int | None = None

    def wait(self, awaited: set[str], reported: str | None, after: int) -> int:
        try:
            with self._progress.screen:
                if awaited or after < self._view["position"]:
                    self._follow(awaited, reported, after)
            view = self._current() if awaited else self._view
        except KeyboardInterrupt:
            stop = f"offshift stop {self._session}" + (f" --prompt {reported}" if reported else "")
            notice(f"\nThe session carries on.\n  Reattach: offshift watch {self._session}\n  Stop it:  {stop}", "")
            raise
        result = about_prompt(view, reported) if reported else view
        if self._as_json:
            print_json(result)
        else:
            print_outcome(result, with_answer=not self._progress.has_shown_words)
        return 0 if result["outcome"] == "completed" else 1

    def _follow(self, awaited: set[str], reported: str | None, after: int) -> None:
        unsettled, known = set(awaited), self._view["position"]
        is_paused = bool(self._view["pause"])
        if is_paused and after >= known:
            self._pass_on_questions()
        for records in self._api.follow(self._session, after):
            for line in records:
                record = json.loads(line)
                name, data, after = event_name(record), record["data"], record["position"]
                is_paused |= name == "input_requested"
                if name == "prompt_settled":
                    unsettled.discard(data["prompt"])
                self._show(name, data, reported)
                if not unsettled and after >= known:
                    return
            self._progress.screen.flush()
            if is_paused and after >= known:
                is_paused = False
                self._pass_on_questions()

    def _show(self, name: str, data: Json, reported: str | None) -> None:
        if self._as_json:
            return
        if name == "prompt_settled" and data["prompt"] != reported:
            self._progress.show_other_outcome(data)
        else:
            self._progress.show(name, data)

    def _pass_on_questions(self) -> None:
        view = self._current()
        if not questions.open_questions(view) or view["pause"]["pause"] == self._handled_pause:
            return
        self._handled_pause = view["pause"]["pause"]
        self._progress.screen.end_line()
        self._progress.screen.flush()
        questions.pass_on(self._api, view)

    def _current(self) -> Json:
        return self._api.get(session_path(self._session), patience=None)
