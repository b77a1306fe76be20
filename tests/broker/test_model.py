import asyncio
import gzip
import io
import json
import socket

import aiohttp
import pytest
from aiohttp import web

from offshift_chassis.scrub import MASK
from offshift_cli.demo.model import ScriptedModel
from offshift_cli.demo.script import Drop, Fail
from offshift_cli.demo.wire import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS
from offshift_contracts.access import ModelAccess
from offshift_sandboxes.broker import limits
from tests.harness import eventually

KEY = "made-up-key-0123456789"
PROVIDERS = {"messages": "anthropic", "responses": "openai", "chat/completions": "openai"}
START = b'data: {"type":"message_start","message":{"usage":{"input_tokens":7,"output_tokens":1}}}\n\n'


@pytest.fixture(scope="module")
def model():
    with ScriptedModel(KEY) as model:
        yield model


@pytest.fixture
def ask(inside, http, guest):
    async def post(url, route="messages", text="Hello", stream=False, headers=None):
        guest.model = ModelAccess(provider=PROVIDERS[route], base_url=url, key=KEY)
        messages = [{"role": "user", "content": text}]
        fields = {"input": messages} if route == "responses" else {"messages": messages, "max_tokens": 100}
        own = {"anthropic-version": "2023-06-01", "x-api-key": "inside", "Authorization": "Bearer inside"}
        body = {"model": "m", "stream": stream, **fields}
        return await http.post(f"{inside.api}/model/v1/{route}?beta=true", json=body, headers=own | (headers or {}))

    return post


@pytest.fixture
def streaming(serve):
    """A provider whose stream is `START` and then whatever `go_on` does."""

    async def start(go_on):
        async def handle(request):
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(request)
            await response.write(START)
            await go_on(response)
            return response

        return f"http://{await serve(handle)}"

    return start


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", PROVIDERS)
async def test_each_api_gets_the_real_key_and_is_counted(ask, model, guest, route, stream):
    reply = await ask(model.url, route, stream=stream)
    assert (reply.status, b"scripted" in await reply.read()) == (200, True)
    assert (guest.uses, guest.failures) == ([(INPUT_TOKENS, OUTPUT_TOKENS, CACHED_TOKENS)], [])


@pytest.mark.parametrize("route", PROVIDERS)
async def test_an_error_status_is_relayed_and_reported(ask, model, guest, route):
    reply = await ask(model.url, route, model.script(Fail(429)))
    assert (reply.status, reply.headers["retry-after"]) == (429, "1")
    assert (guest.uses, guest.failures) == ([], [(429, "The script says to answer 429.")])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", PROVIDERS)
async def test_a_cut_reply_is_reported_and_reaches_the_agent_as_a_failure(ask, model, guest, route, stream):
    reply = await ask(model.url, route, model.script(Drop()), stream)
    with pytest.raises(aiohttp.ClientError):
        reply.raise_for_status()
        await reply.read()
    assert [status for status, _ in guest.failures] == [None]


@pytest.mark.parametrize("padding", [0, 900_000])
async def test_the_model_never_sees_a_secret(ask, model, guest, padding):
    guest.scrubber.add('hunter2 "quoted"')
    marker = model.script()
    assert (await ask(model.url, text=f'{marker}{"." * padding} hunter2 "quoted"')).status == 200
    assert model.requests_for(marker)[0].conversation[0].text.endswith(f" {MASK}")


async def test_a_compressed_request_is_scrubbed_too(inside, http, model, guest):
    guest.model = ModelAccess(provider="openai", base_url=model.url, key=KEY)
    guest.scrubber.add("hunter2hunter2")
    marker = model.script()
    body = json.dumps({"model": "m", "input": [{"role": "user", "content": f"{marker} hunter2hunter2"}]})
    headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
    await http.post(f"{inside.api}/model/v1/responses", data=gzip.compress(body.encode()), headers=headers)
    assert model.requests_for(marker)[0].conversation[0].text == f"{marker} {MASK}"


async def test_only_known_headers_pass_and_a_key_in_an_error_is_masked(ask, guest, serve):
    async def repeat(request):
        seen = f"{request.raw_path} {dict(request.headers)}"
        return web.json_response({"error": {"message": seen}}, status=401, headers={"X-Key": KEY})

    reply = await ask(f"http://{await serve(repeat)}/gateway", headers={"X-Send-To": "inside", "Anthropic-Beta": "b1"})
    seen = (await reply.json())["error"]["message"]
    assert seen.startswith("/gateway/v1/messages?beta=true ")
    assert f"'x-api-key': '{MASK}'" in seen
    assert "b1" in seen
    assert "inside" not in seen
    assert KEY not in f"{seen}{reply.headers}"
    assert guest.failures == [(401, seen)]


async def test_only_inference_routes_are_relayed_and_free_ones_are_not_counted(inside, guest, serve):
    paths = []

    async def note(request):
        paths.append(request.raw_path)
        return web.json_response({"input_tokens": 5})

    guest.model = ModelAccess(provider="anthropic", base_url=f"http://{await serve(note)}", key=None)
    guest.refusal = "over the limit"
    free = ["GET /model/v1/models", "GET /model/v1/models/a-1.5", "POST /model/v1/messages/count_tokens"]
    shut = ["POST /model/v1/files", "POST /model/v1/messages/batches", "GET /model/v1/messages", "GET /v1/models"]
    shut += ["GET /model/v1/models/../files", "GET /model/v1/models/%2e%2e/files", "POST /model/v1/responses"]
    for line in free + shut:
        reader, _ = await inside.open(f"A{line} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        assert (await reader.readline()).split()[1] == (b"200" if line in free else b"404"), line
    assert (len(paths), guest.uses) == (len(free), [])


async def test_a_refusal_is_final_and_never_reaches_the_model(ask, model, guest):
    guest.refusal = "over the limit"
    reply = await ask(model.url, text=(marker := model.script()))
    assert (reply.status, reply.headers["x-should-retry"]) == (400, "false")
    assert (await reply.json())["error"]["message"] == "over the limit"
    assert model.requests_for(marker) == []


async def test_a_sandbox_without_a_model_is_told_so(inside, http):
    assert (await http.post(f"{inside.api}/model/v1/messages")).status == 400


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_a_body_past_the_limit_is_refused(inside, http, model, guest, encoding):
    guest.model = ModelAccess(provider="anthropic", base_url=model.url, key=KEY)
    body = bytes(limits.MODEL_BODY_BYTES + 1)
    data = io.BytesIO(gzip.compress(body, 1) if encoding == "gzip" else body)
    reply = await http.post(f"{inside.api}/model/v1/messages", data=data, headers={"Content-Encoding": encoding})
    assert reply.status == 413


async def test_a_body_that_would_be_slow_to_parse_is_refused(ask, model):
    reply = await ask(model.url, "chat/completions", "," * limits.MODEL_BODY_MARKS)
    assert (reply.status, "commas" in await reply.text()) == (413, True)


async def test_an_endpoint_that_is_down_is_reported(ask, guest):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert (await ask(url)).status == 502
    [(status, message)] = guest.failures
    assert (status, url in message) == (None, True)


async def test_a_stream_is_relayed_as_it_comes_and_hanging_up_ends_it_without_a_failure(ask, guest, streaming):
    ended = []

    async def think_for_ever(response):
        try:
            await asyncio.Future()
        finally:
            ended.append(True)

    reply = await ask(await streaming(think_for_ever))
    assert await reply.content.readexactly(len(START)) == START
    reply.close()
    await eventually(lambda: ended, 10)
    assert (guest.uses, guest.failures) == ([(7, 1, 0)], [])


@pytest.mark.parametrize(
    ("ending", "failure"),
    [
        ("", "the model's stream ended before the reply was complete"),
        (f'data: {{"type":"error","error":{{"message":"bad {KEY}"}}}}\r\n\r\n', f"bad {MASK}"),
        ('data: {"type":"response.failed","response":{"error":{"message":"broke"}}}\n\n', "broke"),
        ('data: {"type":"error","message":"busy"}\n\n', "busy"),
    ],
)
async def test_a_stream_that_ends_early_or_in_an_error_is_reported_once(ask, guest, streaming, ending, failure):
    async def a_byte_at_a_time(response):
        for byte in ending.encode():
            await response.write(bytes([byte]))
            await asyncio.sleep(0)

    assert KEY not in await (await ask(await streaming(a_byte_at_a_time))).text()
    assert guest.failures == [(None, failure)]


async def test_requests_past_the_limit_wait_their_turn(ask, streaming):
    under_way, most, go_on = [], [], asyncio.Event()

    async def think(response):
        under_way.append(response)
        most.append(len(under_way))
        await go_on.wait()
        under_way.remove(response)

    url = await streaming(think)
    asked = [asyncio.create_task(ask(url)) for _ in range(2 * limits.MODEL_REQUESTS_AT_ONCE)]
    await eventually(lambda: sum(each.done() for each in asked) >= limits.MODEL_REQUESTS_AT_ONCE, 10)
    go_on.set()
    assert [await (await each).read() for each in asked] == [START] * len(asked)
    assert max(most) == limits.MODEL_REQUESTS_AT_ONCE
