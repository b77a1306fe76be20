"""A run as people see it."""

from collections.abc import Iterator

from offshift_contracts.evaluations import CaseView, Result, RunFixView, RunStatus, RunSummary, RunView
from offshift_contracts.scenarios import Scenario
from offshift_evaluations.runs.scoring import change_of
from offshift_evaluations.runs.state import Run


def summary(state: Run) -> RunSummary:
    asked = state.asked
    assert state.requested_at
    passed = sum(result.passed for result in state.results.values())
    status, reason = _status(state, len(state.results) - passed)
    return RunSummary(
        run=asked.run,
        project=asked.project,
        status=status,
        reason=reason,
        error_code=state.failure.code if state.failure else None,
        person=asked.person,
        requested_at=state.requested_at,
        ended_at=state.ended_at,
        total=len(state.cases),
        passed=passed,
        failed=len(state.results) - passed,
        verifies=asked.verifies,
    )


def run_view(state: Run, cases: tuple[CaseView, ...]) -> RunView:
    fixes = tuple(fix_view(state, session) for session in state.fixes)
    return RunView(**dict(summary(state)), session=state.session, commit=state.commit, cases=cases, fixes=fixes)


def fix_view(state: Run, session: str) -> RunFixView:
    settled = state.fixes[session]
    return RunFixView(
        session=session,
        settled=settled is not None,
        verification=settled.verification if settled else None,
        not_verified=settled.not_verified if settled else None,
    )


def case_views(state: Run, base: Run | None) -> Iterator[CaseView]:
    """`base` is the run that a verification compares with. A scenario that was edited since counts as new."""
    earlier = {base.cases[case]: result for case, result in base.results.items()} if base else {}
    for number, case in enumerate(state.cases):
        scenario, result, before = case.scenario, state.results.get(number), earlier.get(case) if base else None
        yield CaseView(
            key=scenario.key,
            group=scenario.group,
            title=scenario.title,
            model_judged=case.model is not None,
            model=case.model,
            result=result,
            step=failing_step(scenario, result) if result else None,
            before=before,
            change=change_of(before, result) if base and result else None,
        )


def failing_step(scenario: Scenario, result: Result) -> str | None:
    if result.failed_step is None:
        return None
    return scenario.steps[result.failed_step - 1].describe() if result.failed_step else "open the start page"


def _status(state: Run, failed: int) -> tuple[RunStatus, str]:
    total = len(state.cases)
    match state.stage:
        case "requested" | "waiting":
            return "waiting", "waiting for the sandbox to boot"
        case "running":
            return "running", f"{len(state.results)} of {total} done"
        case "finishing":
            return "finishing", "completing the recordings"
    if state.failure:
        return "error", state.failure.message
    return ("failed", f"{failed} of {total} failed") if failed else ("passed", f"{total} of {total} passed")
