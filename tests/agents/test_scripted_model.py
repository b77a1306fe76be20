"""The scripted model, held against the vendors' own clients, which here validate all that they read."""

from contextlib import closing

import anthropic
import httpx
import openai
import pytest

from offshift_cli.demo.script import Call, Drop, Fail, Refuse, Say, Think

STRICT = {"max_retries": 0, "_strict_response_validation": True}
STEPS = Think("Hmm."), Say("Looking."), Call("look", {"at": "é"})
SCHEMA = {"type": "object"}


@pytest.fixture
def claude(model):
    with closing(anthropic.Anthropic(base_url=model.url, api_key=model.key, **STRICT)) as client:
        yield client


@pytest.fixture
def gpt(model):
    with closing(openai.OpenAI(base_url=f"{model.url}/v1", api_key=model.key, **STRICT)) as client:
        yield client


def asking(marker):
    return {"model": "any", "max_tokens": 100, "messages": [{"role": "user", "content": marker}]}


def test_messages(model, claude):
    request = asking(model.script(*STEPS)) | {"tools": [{"name": "look", "input_schema": SCHEMA}]}
    with claude.messages.stream(**request) as stream:
        streamed = stream.get_final_message()
    for message in streamed, claude.messages.create(**request):
        thought, text, call = message.content
        assert (thought.thinking, text.text, call.input) == ("Hmm.", "Looking.", {"at": "é"})
        assert (message.stop_reason, message.usage.input_tokens, message.usage.output_tokens) == ("tool_use", 100, 30)


def test_responses(model, gpt):
    tools = [{"type": "function", "name": "look", "parameters": SCHEMA}]
    request = {"model": "any", "input": model.script(*STEPS), "tools": tools}
    *events, last = gpt.responses.create(**request, stream=True)
    assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == "Looking."
    for response in last.response, gpt.responses.create(**request):
        assert [item.type for item in response.output] == ["reasoning", "message", "function_call"]
        assert (response.output_text, response.usage.total_tokens) == ("Looking.", 150)


def test_chat_completions(model, gpt):
    request = asking(model.script(*STEPS)) | {"tools": [{"type": "function", "function": {"name": "look"}}]}
    with gpt.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    for completion in streamed, gpt.chat.completions.create(**request):
        message = completion.choices[0].message
        assert (message.content, message.tool_calls[0].function.name) == ("Looking.", "look")
        assert completion.usage.total_tokens == 150


def test_faults_strike_as_often_as_the_script_says(model, claude):
    request = asking(model.script(Fail(429, times=2), Drop(), Refuse("No.")))
    for error in anthropic.RateLimitError, anthropic.RateLimitError, anthropic.APIConnectionError:
        with pytest.raises(error):
            claude.messages.create(**request)
    assert claude.messages.create(**request).stop_reason == "refusal"


@pytest.mark.parametrize("path", ["messages", "responses", "chat/completions"])
def test_a_wrong_key_and_a_malformed_request_are_refused(model, path):
    def status(key, body):
        headers = {"x-api-key": key, "Authorization": f"Bearer {key}", "anthropic-version": "2023-06-01"}
        return httpx.post(f"{model.url}/v1/{path}", headers=headers, json=body, trust_env=False).status_code

    body = asking("Hello") | {"input": "Hello"}
    assert status(model.key, body) == 200
    assert status("wrong", body) == 401
    assert status(model.key, body | {"model": ""}) == 400
    assert status(model.key, body | {"messages": [], "input": []}) == 400
