import json
from pathlib import Path

import acp
import pytest

from tests.agents.transcripts import joined, only, transcript
from tests.harness import Stack

SHAPES = {
    "initialize": (acp.InitializeRequest, acp.InitializeResponse),
    "session/new": (acp.NewSessionRequest, acp.NewSessionResponse),
    "session/prompt": (acp.PromptRequest, acp.PromptResponse),
    "session/update": (acp.SessionNotification, None),
    "session/request_permission": (acp.RequestPermissionRequest, acp.RequestPermissionResponse),
    "fs/read_text_file": (acp.ReadTextFileRequest, acp.ReadTextFileResponse),
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), agents={"mine": ["python3", "acp_agent.py"]}) as stack:
        yield stack


@pytest.fixture
def repository(make_repository):
    return make_repository({"acp_agent.py": Path(__file__).with_name("acp_agent.py").read_text()})


def test_a_configured_agent_works_and_both_sides_keep_to_the_protocol(stack, repository):
    session = stack.start(repository, "First", agent="mine")
    stack.send(session, "Second")
    view = stack.wait(session)

    assert view["error"] is None
    assert [prompt["answer"] for prompt in view["prompts"]] == ["First allow_once -32601", "Second allow_once -32601"]
    events = transcript(stack, session)
    assert joined(events, "thought") == "Hmm.Hmm."
    assert only(events, "plan")[0]["steps"] == [{"text": "List", "status": "in_progress"}]
    assert [call["title"] for call in only(events, "tool_call")] == ["List the tools"] * 2
    listed = [result["text"].split() for result in only(events, "tool_result")]
    assert [(names[0], "browser_navigate" in names) for names in listed] == [("ask", True)] * 2

    methods = {}
    for message in map(json.loads, repository.read(view["branch"], "wire.jsonl").splitlines()):
        assert message["jsonrpc"] == "2.0"
        if "method" in message:
            methods[message.get("id")] = message["method"]
            SHAPES[message["method"]][0].model_validate(message["params"])
        elif "result" in message:
            SHAPES[methods[message["id"]]][1].model_validate(message["result"])
    assert set(methods.values()) == set(SHAPES)


def test_a_crash_is_told_with_its_last_words_and_the_next_prompt_works(stack, repository):
    session = stack.start(repository, "crash", agent="mine")
    view = stack.wait(session)
    assert (view["error_code"], view["error"]) == ("agent_crashed", "The agent exited with status 1:\nout of ideas")

    stack.send(session, "Again")
    assert stack.wait(session)["outcome"] == "completed"


def test_an_agent_that_will_not_start_fails_the_session(stack, make_repository):
    view = stack.wait(stack.start(make_repository(), "Anything", agent="mine"))
    assert (view["status"], view["error_code"]) == ("failed", "agent_start_failed")
    assert "acp_agent.py" in view["error"]
