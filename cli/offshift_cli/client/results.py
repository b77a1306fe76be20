"""A session as a command's result: one JSON object, or a few lines for a person."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from offshift_cli.client.api import Json, Problem
from offshift_cli.client.terminal import GREEN, RED, YELLOW, Screen, notice
from offshift_cli.main import CommandError

OUTCOME_STYLES = {"completed": GREEN, "failed": RED, "cancelled": YELLOW}
NO_SESSION: Json = {**dict.fromkeys(("session", "status", "outcome", "branch", "pull_request")), "prompts": []}


def print_json(value: object) -> None:
    print(json.dumps(value))


@contextmanager
def errors_as_json(is_wanted: bool) -> Iterator[None]:
    """With `--json`, a command that is refused still prints its one object."""
    try:
        yield
    except CommandError as error:
        if is_wanted:
            code = error.code if isinstance(error, Problem) else None
            print_json({**NO_SESSION, "error": str(error), "error_code": code})
        raise


def all_prompts(view: Json) -> list[Json]:
    return [*view["prompts"], *view["publishes"]]


def unfinished_prompts(view: Json) -> list[Json]:
    """The one that is under way first, then those that are queued."""
    unfinished = [prompt for prompt in all_prompts(view) if prompt["outcome"] is None]
    return sorted(unfinished, key=lambda prompt: prompt["stage"] == "queued")


def about_prompt(view: Json, prompt_id: str) -> Json:
    """The view, with this prompt's outcome in place of the last one's."""
    prompt = next(prompt for prompt in all_prompts(view) if prompt["prompt"] == prompt_id)
    return view | {name: prompt[name] for name in ("prompt", "outcome", "answer", "error", "error_code")}


def print_outcome(result: Json, *, with_answer: bool) -> None:
    outcome, session = result["outcome"], result["session"]
    with Screen(sys.stdout) as screen:
        if with_answer and result.get("answer"):
            screen.line(result["answer"])
        if result["changes"]["files"]:
            screen.line(result["changes"]["diffstat"])
        if outcome == "completed":
            screen.line(f"Completed: {_where_the_work_is(result)}", GREEN)
        else:
            screen.line(f"{outcome.capitalize()}: session {session}", OUTCOME_STYLES[outcome])
    if outcome == "failed":
        notice(result["error"], RED)
    if result["error_code"] == "push_refused":
        notice(f"The work is kept. To push it again: offshift publish {session}")
    if result["error_code"] in ("pull_request_refused", "workflow_change"):
        notice(f"The work is kept. To try again: offshift publish {session}")


def _where_the_work_is(result: Json) -> str:
    if result["branch"]:
        return f"branch {result['branch']} {result['pull_request'] or ''}".rstrip()
    if result["changes"]["files"]:
        return f"not published; see `offshift diff {result['session']}` and `offshift publish {result['session']}`"
    return "no changes, so no branch"
