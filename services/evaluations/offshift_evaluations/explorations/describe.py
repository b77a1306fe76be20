"""An exploration as people see it."""

from collections import Counter

from offshift_contracts.explorations import ExplorationStatus, ExplorationSummary, ExplorationView
from offshift_evaluations.explorations.state import Exploration


def summary_of(state: Exploration) -> ExplorationSummary:
    started, ended = state.started, state.ended
    verdicts = Counter(candidate.verdict for candidate in state.candidates.values())
    return ExplorationSummary(
        exploration=started.exploration,
        project=started.project,
        status=_status(state),
        ending=ended.ending if ended else None,
        reason=_reason(state),
        error_code=ended.failure.code if ended and ended.failure else None,
        person=started.person,
        started_at=state.started_at,
        deadline=state.deadline,
        ended_at=state.ended_at,
        steps_used=len(state.steps),
        steps_allowed=started.options.steps,
        proposed=verdicts["proposed"],
        accepted=verdicts["accepted"],
        rejected=verdicts["rejected"],
    )


def view_of(state: Exploration) -> ExplorationView:
    started, prepared = state.started, state.prepared
    return ExplorationView(
        **dict(summary_of(state)),
        options=started.options,
        session=started.exploration if prepared and prepared.has_explorer else None,
        sandbox_session=started.sandbox_session,
        recording=prepared.recording if prepared else None,
        notice=prepared.notice if prepared else None,
        report=state.ended.report if state.ended else "",
        candidates=tuple(state.candidates.values()),
    )


def _status(state: Exploration) -> ExplorationStatus:
    if not state.ended:
        return "exploring"
    if not state.is_closed:
        return "ending"
    return "failed" if state.ended.failure else "review"


def _reason(state: Exploration) -> str:
    if not state.ended:
        return "the explorer is at work" if state.prepared else "the browser is starting"
    if state.ended.failure:
        return state.ended.failure.message
    options = state.started.options
    return {
        "finished": "the explorer finished",
        "out_of_steps": f"its budget of steps, {options.steps}, ran out",
        "out_of_minutes": f"its budget of minutes, {options.minutes:g}, ran out",
        "stopped": "it was stopped",
    }[state.ended.ending]
