"""Whether a scenario passed, its one cause if not, and what a fix changed. Pure."""

from collections.abc import Collection, Iterator

from offshift_contracts.browser import Replayed
from offshift_contracts.evaluations import PASSING_SCORE, Change, FailureCause, Result
from offshift_contracts.scenarios import Scenario
from offshift_evaluations.runs.state import Trial


def of_replay(scenario: Scenario, replayed: Replayed) -> Result:
    cause: FailureCause | None = None
    if not replayed.passed:
        step = scenario.steps[replayed.failed_step - 1] if replayed.failed_step else None
        if step is None:
            cause = "run_error"
        elif not step.is_check:
            cause = "tool_error"
        else:
            cause = "forbidden_content" if step.do in ("expect_no_text", "expect_hidden") else "missing_content"
    return Result(**dict(replayed) | {"cause": cause, "reason": replayed.reason or ""})


def of_answer(scenario: Scenario, trial: Trial, result: Result, offered: Collection[str]) -> Result:
    """By the expectations alone. A failed tool call fails nothing by itself: an agent may recover from it."""
    if fatal := next((reply.error for reply in trial.replies.values() if reply.is_fatal), None):
        return run_error(result, fatal)
    unmet = next(_unmet(scenario, trial, result.answer or "", offered), None)
    return _failed(trial, result, *unmet) if unmet else result.but(passed=True)


def of_judging(trial: Trial, result: Result, error: str | None) -> Result:
    if not (scored := trial.scored):
        return run_error(result, f"the judge did not finish: {error}" if error else "the judge gave no score")
    result = result.but(score=scored.score)
    if result.passed and scored.score >= PASSING_SCORE:
        return result.but(reason=scored.reason)
    said = f"the judge scored {scored.score:g}: {scored.reason}"
    if scored.missing_capability and result.cause not in ("tool_error", "missing_capability"):
        return _failed(trial, result, "missing_capability", f"{result.reason}; {said}" if result.reason else said)
    return _failed(trial, result, "low_quality", said) if result.passed else result


def run_error(result: Result, reason: str) -> Result:
    return result.but(passed=False, cause="run_error", reason=reason)


def change_of(before: Result | None, after: Result) -> Change:
    if before is None:
        return "new"
    if before.passed:
        return "still_passing" if after.passed else "regressed"
    return "fixed" if after.passed else "still_failing"


def _failed(trial: Trial, result: Result, cause: FailureCause, reason: str) -> Result:
    if broken := next((reply for reply in trial.replies.values() if reply.error), None):
        cause, reason = "tool_error", f"{reason}; {trial.calls[broken.call]} had failed: {broken.error}"
    return result.but(passed=False, cause=cause, reason=reason)


def _unmet(
    scenario: Scenario, trial: Trial, answer: str, offered: Collection[str]
) -> Iterator[tuple[FailureCause, str]]:
    expect, said = scenario.expect, _folded(answer)
    used = {trial.calls[call] for call, reply in trial.replies.items() if not reply.error}
    unused = [tool for tool in expect.tools if tool not in used]
    yield from (("missing_capability", f"there is no tool {tool}") for tool in unused if tool not in offered)
    yield from (("expected_tool_not_used", f"the agent did not use {tool}") for tool in unused)
    yield from (("forbidden_content", f'the answer has "{text}"') for text in expect.excludes if _folded(text) in said)
    yield from (
        ("missing_content", f'the answer lacks "{text}"') for text in expect.contains if _folded(text) not in said
    )


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
