import asyncio
import json

import jsonschema
import pytest

from offshift_contracts.limits import PROMPT_BYTES
from offshift_gateway.entrance import BODY_BYTES, HEADER_BYTES
from tests.harness.stories import outcomes

NEW = {"target": "/no/where", "prompt": "true", "agent": "shell"}
JSON = {"Content-Type": "application/json"}


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == response.status_code and body["title"] and body["detail"]
    return body["status"], body["code"]


async def test_every_route_but_health_needs_the_token(api):
    description = (await api.get(api.base_url.join("/openapi.json"))).json()
    routes = [(method, path) for path, item in description["paths"].items() for method in item]
    assert len(routes) > 15
    for header in ("", "Bearer", "Bearer wrong", "Basic YTpi", b"Bearer \xff"):
        for method, path in [*routes, ("get", "/openapi.json")]:
            response = await api.request(method, api.base_url.join(path), headers={"Authorization": header})
            if path == "/healthz":
                assert response.status_code == 200
            else:
                assert problem(response) == (401, "unauthorized")
                assert response.headers["www-authenticate"] == "Bearer"


async def test_replies_fit_the_openapi_description(api, start):
    description = (await api.get(api.base_url.join("/openapi.json"))).json()
    responses = description["paths"]["/api/v1/sessions"]["post"]["responses"]
    refused = (await api.post("/sessions", json={})).json()
    for status, body in (("201", await start()), ("default", refused)):
        [content] = responses[status]["content"].values()
        jsonschema.validate(body, content["schema"] | {"components": description["components"]})
    assert set(responses) == {"201", "default"}


async def test_a_bad_body_is_refused_with_its_cause_and_starts_nothing(api):
    def body(**changes):
        return json.dumps(NEW | changes).encode()

    cases = [
        (b"{", 400, "invalid_json", "EOF"),
        (b"[" * 10_000, 400, "invalid_json", "recursion"),
        (b'{"prompt": "\xff"}', 400, "invalid_json", "unicode"),
        (body(prompt="\ud800"), 400, "invalid_json", "escape"),
        (b"", 422, "invalid_request", "body"),
        (b"null", 422, "invalid_request", "body"),
        (b"[]", 422, "invalid_request", "body"),
        (body(prompt=" \n"), 422, "invalid_request", "empty"),
        (body(prompt="x" * (PROMPT_BYTES + 1)), 422, "invalid_request", "1,048,576"),
        (body(target="a\0b"), 422, "invalid_request", "target"),
        (body(callbackUrl="x"), 422, "invalid_request", "callbackUrl"),
        (body(author={"name": "a\nb", "email": "c"}), 422, "invalid_request", "author.name"),
        (body(agent="nobody"), 422, "unknown_agent", "shell"),
        (body(sandbox="cardboard"), 422, "unknown_sandbox", "bubblewrap"),
        (body(agent="claude"), 422, "missing_key", "offshift key set anthropic"),
        (b" " * (BODY_BYTES + 1), 413, "body_too_large", "1,048,576"),
    ]
    for content, status, code, words in cases:
        response = await api.post("/sessions", content=content, headers=JSON)
        assert problem(response) == (status, code), content[:80]
        assert words in response.json()["detail"]
    assert problem(await api.post("/sessions", data=NEW)) == (415, "unsupported_media_type")
    assert (await api.get("/sessions")).json() == {"sessions": []}


@pytest.mark.parametrize("framing", ["Content-Length: 99999999999", "Transfer-Encoding: chunked"])
async def test_an_endless_body_is_refused_before_it_ends(api, framing):
    reader, writer = await asyncio.open_connection(api.base_url.host, api.base_url.port)
    token = api.headers["authorization"]
    writer.write(f"POST /api/v1/sessions HTTP/1.1\r\nHost: x\r\nAuthorization: {token}\r\n{framing}\r\n\r\n".encode())
    if "chunked" in framing:
        writer.write(b"%x\r\n" % (2 * BODY_BYTES) + b" " * (BODY_BYTES + 1))
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_bad_paths_and_cursors_are_problems(api, start):
    session = (await start())["session"]
    cases = {
        "/sessions/nosuch": (404, "session_not_found"),
        "/sessions/nosuch/events": (404, "session_not_found"),
        "/sessions/nosuch/log": (404, "session_not_found"),
        "/sessions/nosuch/diff": (404, "session_not_found"),
        "/sessions/a.%3E/events": (422, "invalid_request"),
        "/sessions/abc%0A": (422, "invalid_request"),
        "/sessions/%00%ff": (422, "invalid_request"),
        "/sessions?limit=0": (422, "invalid_request"),
        f"/sessions/{session}/events?after=-1": (422, "invalid_request"),
        f"/sessions/{session}/log?after={10**30}": (422, "invalid_request"),
        f"/sessions/{session}/stop": (405, "method_not_allowed"),
        "/nothing": (404, "not_found"),
    }
    assert {path: problem(await api.get(path)) for path in cases} == cases


async def test_the_longest_prompt_is_stored_whole_however_it_is_escaped(api, start):
    prompt = "\x01" * (PROMPT_BYTES - 5) + "\0\N{ROCKET}"
    content = b"\xef\xbb\xbf" + json.dumps(NEW | {"prompt": prompt}).encode()
    assert len(content) > 6 * PROMPT_BYTES
    session = (await api.post("/sessions", content=content, headers=JSON)).json()["session"]
    records = [json.loads(line) for line in (await api.get(f"/sessions/{session}/log")).content.splitlines()]
    assert [record["position"] for record in records] == [1, 2, 3]
    assert records[1]["data"]["text"] == prompt


async def test_a_repeated_key_starts_one_session_and_a_reused_one_is_refused(api):
    key = {"Idempotency-Key": "one"}
    reordered = dict(reversed(NEW.items())) | {"publish": True}
    replies = await asyncio.gather(*(api.post("/sessions", json=body, headers=key) for body in [NEW, reordered] * 4))
    [(session, prompt)] = {(reply.json()["session"], reply.json()["prompt"]) for reply in replies}
    view = (await api.get(api.base_url.join(replies[0].headers["location"]))).json()
    assert (view["session"], [entry["prompt"] for entry in view["prompts"]]) == (session, [prompt])

    reused = await api.post("/sessions", json=NEW | {"prompt": "false"}, headers=key)
    assert problem(reused) == (409, "idempotency_key_reused")
    assert (await api.post("/sessions", json=NEW)).json()["session"] != session


async def test_a_repeated_follow_up_is_queued_once(api, start):
    path = f"/sessions/{(await start())['session']}/prompts"
    keys = [{"Idempotency-Key": "one"}, {"Idempotency-Key": "one"}, {}, {}]
    replies = [(await api.post(path, json={"prompt": "true"}, headers=key)).json() for key in keys]
    assert [len(reply["prompts"]) for reply in replies] == [2, 2, 3, 4]
    assert all(reply["prompt"] == reply["prompts"][-1]["prompt"] for reply in replies)
    reused = await api.post(path, json={"prompt": "false"}, headers=keys[0])
    assert problem(reused) == (409, "idempotency_key_reused")
    publish = path.replace("/prompts", "/publish")
    bodies = [{}, {}, {"review": {"snapshot": "a" * 40}}]
    assert [(await api.post(publish, json=body, headers=keys[0])).status_code for body in bodies] == [201, 201, 409]
    view = (await api.get(path.removesuffix("/prompts"))).json()
    assert (len(view["prompts"]), len(view["publishes"])) == (4, 1)


async def test_stop_takes_the_first_unfinished_prompt_and_a_named_one_is_withdrawn(api, start):
    path = f"/sessions/{(await start())['session']}"
    second = (await api.post(f"{path}/prompts", json={"prompt": "true"})).json()["prompt"]
    await api.post(f"{path}/prompts", json={"prompt": "true"})
    for _ in range(2):
        assert outcomes((await api.post(f"{path}/prompts/{second}/stop")).json()) == [None, "cancelled", None]
    assert outcomes((await api.post(f"{path}/stop")).json()) == ["cancelled", "cancelled", None]
    last = (await api.post(f"{path}/stop")).json()
    assert outcomes(last) == ["cancelled"] * 3
    assert (await api.post(f"{path}/stop")).json() == last
    assert problem(await api.post(f"{path}/prompts/nosuch/stop")) == (404, "prompt_not_found")


async def test_no_error_repeats_a_secret(api, start):
    answers = f"/sessions/{(await start())['session']}/answers"
    given = {"name": "TOKEN", "value": "hunter2"}
    responses = [
        await api.post(answers, json={"pause": 1, "answers": [given]}),
        await api.post(answers, json={"pause": 1, "answers": [given | {"declined": True}]}),
        await api.post(answers, json={"pause": 1, "answers": [given | {"value": "hunter2" * 10_000}]}),
        await api.put("/keys/anthropic", json={"value": ["hunter2"]}),
        await api.put("/keys/anthropic", content=b'{"value": "hunter2', headers=JSON),
        await api.put("/keys/git-token", json={"value": "hunter2"}),
    ]
    assert [problem(response)[0] for response in responses] == [409, 422, 422, 422, 400, 422]
    assert not any("hunter2" in response.text for response in responses)


async def test_a_request_that_offers_http2_keeps_its_body(api):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    assert (await api.post("/sessions", json=NEW, headers=offer)).status_code == 201


async def test_an_endless_header_is_refused_before_it_ends(api):
    reader, writer = await asyncio.open_connection(api.base_url.host, api.base_url.port)
    writer.write(b"GET /healthz HTTP/1.1\r\nHost: " + b"x" * HEADER_BYTES)
    assert (await reader.readline()).startswith(b"HTTP/1.1 4")
    writer.close()
