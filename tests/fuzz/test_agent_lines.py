"""An agent's program may print anything. Its turn still ends, and a restarted host can still load its record."""

import json
from contextlib import suppress

import pytest
from hypothesis import strategies as st

from offshift_contracts.limits import EVENT_TEXT_CHARACTERS
from offshift_sandboxes.agents.conversing import LINE_VALUES
from offshift_sandboxes.agents.interface import Finished, StartOver
from offshift_sandboxes.record import AgentRecord, Program, Record
from tests.agents.test_drivers import SPEAKERS, TURNS, Driver, notice
from tests.fuzz.making import ODD_VALUES, fuzz, misshapen, places, replaced


def acp(name, **update):
    return notice("session/update", sessionId="c", update={"sessionUpdate": name, **update})


def codex(**item):
    return notice("item/completed", threadId="c", item={"id": "1", **item})


STEPS = [{"content": "Read", "status": "pending"}]
QUESTIONS = [{"id": "q", "question": "Which?", "options": [{"label": "A", "description": "a"}]}]
CALL = {"type": "tool_use", "id": "1", "name": "TodoWrite", "input": {"todos": STEPS}}
ASKING = {"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": {"questions": QUESTIONS}}
ACP_WORK = [
    acp("agent_thought_chunk", messageId="m", content={"type": "text", "text": "Hm"}),
    acp("tool_call", toolCallId="1", title="bash", kind="execute", status="pending"),
    acp("tool_call_update", toolCallId="1", status="completed", rawInput={"command": "ls"}, rawOutput="a"),
    acp("plan", entries=STEPS),
]
WORK = {
    "claude": [
        {"type": "assistant", "message": {"content": [CALL]}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1", "content": "a"}]}},
        {"type": "control_request", "request_id": "r", "request": ASKING},
    ],
    "codex": [
        codex(type="commandExecution", command="ls", aggregatedOutput="a", exitCode=0),
        codex(type="reasoning", summary=["Hm"], content=[]),
        {"id": 9, "method": "item/tool/requestUserInput", "params": {"questions": QUESTIONS}},
    ],
    "opencode": ACP_WORK,
    "configured": ACP_WORK,
}
ACP_ENDINGS = [{"id": 3, "error": {"code": 1, "message": "No", "data": {"details": "Why"}}}, TURNS["configured"][-1]]
FAILED_TURN = {"status": "failed", "error": {"message": "No", "codexErrorInfo": "other"}}
ENDINGS = {
    "claude": [TURNS["claude"][-1], {"type": "result", "subtype": "error_during_execution", "errors": ["No"]}],
    "codex": [TURNS["codex"][-1], notice("turn/completed", threadId="c", turn=FAILED_TURN)],
    "opencode": ACP_ENDINGS,
    "configured": ACP_ENDINGS,
}
# Without these, a line is not the end of this turn.
ADDRESSES = [("type",), ("id",), ("method",), ("params",), ("params", "threadId")]


def effects_of(name, lines):
    driver, effects = Driver(name), []
    for line in lines:
        # The host reports an exception, and goes on.
        with suppress(Exception):
            effects += driver.agent.read(json.dumps(line))
        agent = AgentRecord(program=Program(number=1), env={}, state=driver.agent.model_dump(mode="json"))
        saved = Record(agent=agent)
        saved.conversation = driver.agent.conversation
        driver.agent = driver.agent.model_validate(Record.model_validate_json(saved.model_dump_json()).agent.state)
    return effects


def whole_turn(name):
    return [*TURNS[name][:-1], *WORK[name], TURNS[name][-1]]


@pytest.mark.parametrize("name", SPEAKERS)
@fuzz(data=st.data())
def test_a_record_can_be_loaded_after_any_line_and_odd_work_does_not_spoil_the_end(name, data):
    *opening, ending = TURNS[name]
    effects_of(name, data.draw(misshapen(whole_turn(name))))
    last = effects_of(name, [*opening, *data.draw(misshapen(WORK[name])), ending])[-1]
    assert (type(last), last.failure) == (Finished, None)


@pytest.mark.parametrize("name", ["claude", "codex", "configured"])
def test_an_ending_that_cannot_be_read_still_ends_the_turn(name):
    for ending in ENDINGS[name]:
        for path in set(places(ending)) - set(ADDRESSES):
            for new in [(), (None,), (7,), ("words",), ([7],)]:
                line = replaced(ending, path, *new)
                effects = effects_of(name, [*TURNS[name][:-1], line])
                assert any(isinstance(effect, Finished | StartOver) for effect in effects), line
                assert not isinstance(effects[-1], Finished) or isinstance(effects[-1].answer, str), line


@pytest.mark.parametrize("value", [7, ODD_VALUES[-1]], ids=["number", "deep"])
def test_a_name_that_is_no_text_does_not_get_into_the_record(value):
    effects_of("codex", replaced(TURNS["codex"], (1, "result", "thread", "id"), value))
    for path in [(0, "messageId"), (1, "toolCallId"), (1, "title"), (1, "kind")]:
        work = replaced(ACP_WORK, (path[0], "params", "update", path[1]), value)
        assert effects_of("configured", [*TURNS["configured"][:-1], *work, ACP_ENDINGS[1]])[-1].failure is None


def test_a_line_of_too_many_values_is_not_parsed_and_commas_in_words_are_no_values():
    with pytest.raises(ValueError, match="values"):
        Driver("claude").read(f'{{"type": "novel", "list": [{"{}," * LINE_VALUES}0]}}')
    [ending] = Driver("claude").read(TURNS["claude"][-1] | {"result": "," * 2 * LINE_VALUES})
    assert len(ending.answer) == 2 * LINE_VALUES


def test_a_plan_or_a_name_past_the_limit_is_left_out_with_a_note():
    long = "a" * EVENT_TEXT_CHARACTERS
    lines = [
        acp("plan", entries=[STEPS[0] | {"content": long}]),
        acp("tool_call_update", toolCallId=long, status="failed"),
    ]
    notes = effects_of("configured", [*TURNS["configured"][:2], *lines])[-2:]
    assert [note.text.strip() for note in notes] == ["[cut: a plan or a name of over 1,000,000 characters]"] * 2
