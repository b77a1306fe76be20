"""What the real programs cannot be made to do on demand: garbage, crashes and odd answers."""

import json

import pytest

from offshift_contracts.transcript import Text
from offshift_sandboxes.agents.catalogue import agent_type
from offshift_sandboxes.agents.interface import Asked, Finished, Launch, Send, StartOver

SPEAKERS = ["claude", "codex", "opencode", "configured"]


class Driver:
    """Restores the agent from its saved state before every line, as a restarted host would."""

    def __init__(self, name, prompt="Do it", provider="anthropic", **state):
        self.launch = Launch(["agent"], prompt, provider, None, "http://model", "http://tools", ["tools", "--stdio"])
        self.agent = agent_type(name)(**state)
        self.command = self.agent.command(self.launch)
        self.first = list(self.agent.begin(self.launch))

    def read(self, *lines):
        effects = []
        for line in lines:
            self.agent = self.agent.model_validate_json(self.agent.model_dump_json())
            effects += self.agent.read(line if isinstance(line, str) else json.dumps(line))
        return effects


def notice(method, **params):
    return {"method": method, "params": params}


def acp_says(text):
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    return notice("session/update", sessionId="c", update=update)


def acp_greeting(**capabilities):
    return {"id": 1, "result": {"protocolVersion": 1, "agentCapabilities": capabilities}}


ACP_TURN = [
    acp_greeting(),
    {"id": 2, "result": {"sessionId": "c"}},
    acp_says("Do"),
    acp_says("ne"),
    {"id": 3, "result": {"stopReason": "end_turn"}},
]
TURNS = {
    "claude": [
        {"type": "system", "subtype": "init", "session_id": "c"},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Done"}]}},
        {"type": "result", "subtype": "success", "is_error": False, "result": "Done"},
    ],
    "codex": [
        {"id": 1, "result": {}},
        {"id": 2, "result": {"thread": {"id": "c"}}},
        {"id": 3, "result": {}},
        notice("item/completed", threadId="c", item={"type": "agentMessage", "text": "Done"}),
        notice("turn/completed", threadId="c", turn={"status": "completed"}),
    ],
    "opencode": ACP_TURN,
    "configured": ACP_TURN,
}
NOISE = ["", "Welcome!", "[1]", "null", "\x00\ufffd", "{}", '{"type": "novel"}', '{"method": "novel"}', '{"id": 99}']


def words(effects):
    return "".join(effect.text for effect in effects if isinstance(effect, Text))


def sent(effects):
    return [json.loads(effect.line) for effect in effects if isinstance(effect, Send)]


@pytest.mark.parametrize("name", SPEAKERS)
def test_a_turn_survives_noise_and_a_restart_between_any_two_lines(name):
    driver = Driver(name, prompt="long " * 100_000)
    effects = driver.first
    for line in TURNS[name]:
        assert driver.read(*NOISE) == []
        with pytest.raises(ValueError, match="line 1"):
            driver.read('{"cut off')
        effects += driver.read(line)
    assert json.dumps(sent(effects)).count(driver.launch.prompt) == 1
    assert (words(effects), effects[-1], driver.agent.conversation) == ("Done", Finished("Done"), "c")
    assert len(driver.agent.model_dump_json()) < 1000


@pytest.mark.parametrize("name", SPEAKERS)
def test_an_exit_is_a_failure_to_start_until_the_program_has_spoken(name):
    driver = Driver(name)
    failure = driver.agent.exited(127, "no such file\n").failure
    assert failure.code == "agent_start_failed"
    assert failure.message.endswith("status 127:\nno such file")
    assert Driver(name, conversation="old").agent.exited(1, "") == StartOver()

    driver.read(*TURNS[name][:-1])
    killed = driver.agent.exited(-9, "x" * 100_000 + "last words").failure
    assert killed.code == "agent_crashed"
    assert "SIGKILL" in killed.message and killed.message.endswith("last words") and len(killed.message) < 4000
    assert driver.agent.exited(0, "").failure.message == "The agent ended without a result."


@pytest.mark.parametrize("name", ["codex", "opencode", "configured"])
def test_a_conversation_that_cannot_be_resumed_starts_over(name):
    effects = Driver(name, conversation="old").read(acp_greeting(loadSession=True), {"id": 2, "error": {"code": 1}})
    assert effects[-1] == StartOver()


@pytest.mark.parametrize("name", ["codex", "opencode", "configured"])
def test_an_answer_that_cannot_be_read_ends_the_turn(name):
    ending = Driver(name).read(TURNS[name][0], {"id": 2, "result": {}})[-1]
    assert ending.failure.code == "agent_start_failed"


def test_history_that_an_acp_agent_replays_is_not_reported_again():
    effects = Driver("configured", conversation="c").read(
        acp_greeting(loadSession=True), acp_says("Old"), {"id": 2, "result": None}, *ACP_TURN[2:]
    )
    assert [message["method"] for message in sent(effects)] == ["session/load", "session/prompt"]
    assert words(effects) == "Done"


def test_an_acp_agent_that_cannot_resume_starts_over():
    assert Driver("configured", conversation="old").read(acp_greeting()) == [StartOver()]


@pytest.mark.parametrize(
    ("reason", "code"), [("refusal", "agent_refused"), ("max_tokens", "agent_failed"), ("cancelled", "agent_failed")]
)
def test_only_the_end_of_a_turn_is_an_acp_success(reason, code):
    ending = Driver("configured").read(*ACP_TURN[:-1], {"id": 3, "result": {"stopReason": reason}})[-1]
    assert ending.failure.code == code
    assert "Done" in ending.failure.message


def test_a_request_that_cannot_be_read_is_still_answered():
    (reply,) = sent(Driver("configured").read({"id": 0, "method": "session/request_permission", "params": {}}))
    assert (reply["id"], reply["error"]["code"]) == (0, -32602)


def test_the_end_of_a_codex_sub_agent_is_not_the_end_of_the_turn():
    driver = Driver("codex")
    driver.read(*TURNS["codex"][:-1])
    said = notice("item/completed", threadId="child", item={"type": "agentMessage", "text": "Aside"})
    (aside,) = driver.read(said, notice("turn/completed", threadId="child", turn={"status": "completed"}))
    assert aside.parent == "child"
    assert driver.read(TURNS["codex"][-1]) == [Finished("Done")]


def test_questions_of_several_calls_have_names_of_their_own():
    def asking(**question):
        request = {"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": {"questions": [question]}}
        return {"type": "control_request", "request_id": "r", "request": request}

    options = [{"label": "A", "description": ""}, {"label": "B", "description": "slower"}]
    effects = Driver("claude").read(
        asking(question="One?", options=options), asking(question="Many?", options=options, multiSelect=True)
    )
    one, many = (effect.questions[0] for effect in effects if isinstance(effect, Asked))
    assert one.name != many.name
    assert (one.kind, one.choices) == ("choice", ("A", "B"))
    assert (many.kind, many.text) == ("text", "Many?\n- A\n- B: slower\nName all that apply.")


def test_opencode_says_that_a_compatible_endpoint_needs_a_model():
    (ending,) = Driver("opencode", provider="openai").first
    assert "--model" in ending.failure.message


def test_a_script_saved_on_windows_runs_as_a_clean_one():
    assert list(Driver("shell", prompt="\ufeffcd src\r\nls\r\n").command.files.values()) == ["cd src\nls\n"]


def test_a_script_fails_with_its_status_and_last_words():
    shell = Driver("shell").agent
    assert shell.exited(0, "a warning") == Finished()
    assert shell.exited(3, "oh\n").failure.message == "The script exited with status 3:\noh"
