"""The pure rules of a run."""

from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

from offshift_cli.client.junit import junit_report
from offshift_contracts import evaluations as events
from offshift_contracts.evaluations import ModelChoice, Result, RunOptions
from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import Scenario
from offshift_contracts.values import Failure
from offshift_evaluations.runs.describe import case_views, run_view
from offshift_evaluations.runs.rules import MOST_TOOL_CALLS, Decision
from offshift_evaluations.runs.state import Run
from tests.evaluations.project import shows

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ASK = Scenario(
    key="ask",
    prompt="Order tea",
    rubric="Polite",
    expect={"tools": ["order"], "contains": ["is  Ordered"], "excludes": ["sorry"]},
)


def waiting(*scenarios):
    decision, options = Decision(Run(), NOW), RunOptions(models=[ModelChoice(agent="claude")])
    asked = {"run": "r", "project": "p", "project_id": "p", "person": "a", "wait_seconds": 3600}
    decision.request(events.RunRequested(**asked, scenarios=scenarios, options=options))
    decision.await_sandbox()
    return decision


def running(*scenarios):
    decision = waiting(*scenarios)
    decision.sandbox_ready("s", None)
    return decision


def result_of(answer="It is\nordered.", calls=(("order", None),), offered=("order",), error=None, score=1, **judged):
    """Each piece of news comes twice."""
    run = running(ASK)
    run.carry_on()
    agent = run.state.errand
    for number, (tool, failure) in [*enumerate(calls)] * 2:
        run.call_tool(agent, str(number), tool)
        run.tool_replied(agent, events.TrialToolReplied(call=str(number), error=failure, is_fatal=failure == "gone"))
    for _ in range(2):
        run.errand_ended(agent, error, answer, offered)
    if judge := run.state.errand:
        if score is not None:
            run.score(judge, events.TrialScored(score=score, reason="so", **{"missing_capability": False} | judged))
        for _ in range(2):
            run.errand_ended(judge, None)
    assert [type(event) for event in run.events[-2:]] == [events.CaseEnded, events.RunEnded]
    return run.state.results[0]


@pytest.mark.parametrize(
    ("story", "cause"),
    [
        ({}, None),
        ({"score": 0.7}, None),
        ({"calls": [("order", "no item"), ("order", None)]}, None),
        ({"error": "it crashed", "calls": [("order", "no item")]}, "run_error"),
        ({"calls": [("order", None), ("browser_click", "gone")]}, "run_error"),
        ({"score": None}, "run_error"),
        ({"calls": [("order", "no item")], "offered": [], "answer": "Sorry", "score": 0}, "tool_error"),
        ({"calls": [("browser_click", "no such button"), ("order", None)], "score": 0}, "tool_error"),
        ({"calls": [], "offered": [], "answer": "Sorry", "score": 0}, "missing_capability"),
        ({"answer": "Sorry", "score": 0, "missing_capability": True}, "missing_capability"),
        ({"calls": [], "answer": "Sorry", "score": 0}, "expected_tool_not_used"),
        ({"answer": "Sorry", "score": 0}, "forbidden_content"),
        ({"answer": "Done", "score": 0}, "missing_content"),
        ({"answer": "Done", "score": 1}, "missing_content"),
        ({"score": 0.69}, "low_quality"),
    ],
)
def test_a_failure_has_the_first_cause_that_applies(story, cause):
    result = result_of(**story)
    assert (result.passed, result.cause) == (cause is None, cause)


def test_an_agent_has_only_so_many_tool_calls_and_none_once_the_run_has_ended():
    run = running(ASK)
    run.carry_on()
    agent = run.state.errand
    for number in range(MOST_TOOL_CALLS):
        run.call_tool(agent, str(number), "order")
    with pytest.raises(Refusal, match="give your answer now"):
        run.call_tool(agent, "more", "order")
    run.end(Failure(code="stopped", message="stopped"))
    with pytest.raises(Refusal, match="no run waits"):
        run.call_tool(agent, "0", "order")


def test_only_a_waiting_run_times_out_and_only_at_its_deadline():
    def after(seconds, decision):
        later = Decision(decision.state, NOW + timedelta(seconds=seconds))
        later.tick()
        later.sandbox_ready("s", None)
        return later.state.stage

    assert [after(3599, waiting(ASK)), after(3600, waiting(ASK))] == ["running", "finishing"]
    assert after(9999, running(ASK)) == "running"


def test_a_scenario_that_was_edited_is_new_and_not_fixed():
    before, after = (running(Scenario(**shows("cake", text))) for text in ("costs 3", "costs 0"))
    before.replayed(0, Result(passed=False))
    after.replayed(0, Result(passed=True))
    assert [case.change for case in case_views(after.state, before.state)] == ["new"]


def test_a_junit_report_holds_any_text_and_fails_what_did_not_run():
    run = running(*(Scenario(**shows(page, "a")) for page in ("tea", "cake")), ASK)
    run.replayed(0, Result(passed=True, seconds=1.5))
    run.replayed(1, Result(passed=False, cause="missing_content", failed_step=2, reason='<b> & "\x1b\uffff]]>'))
    run.end(Failure(code="stopped", message="ana stopped it"))
    run.close()
    view = run_view(run.state, tuple(case_views(run.state, None))).model_dump(mode="json")
    [suite] = ElementTree.fromstring(junit_report(view, "http://localhost"))
    assert [suite.get(name) for name in ("tests", "failures", "errors", "time")] == ["3", "1", "1", "1.500"]
    assert suite.find("testcase[@name='cake']/failure").get("message") == '<b> & "\ufffd\ufffd]]>'
    assert suite.find("testcase[@name='ask (claude)']/error").get("message") == "ana stopped it"
