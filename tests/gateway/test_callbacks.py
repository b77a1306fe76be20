import asyncio
import json

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from offshift_chassis import jobs
from offshift_chassis.database import Database
from offshift_chassis.jobs import TryAgain
from offshift_gateway import callbacks, webhooks
from tests.harness import eventually, wait_until


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(callbacks, "RETRY_SECONDS", [0] * 5)
    monkeypatch.setattr(jobs, "POLL_SECONDS", 0.02)


@pytest.fixture
def settle(api, start):
    async def settle(callback_url):
        reply = await start(callback_url=callback_url)
        await api.post(f"/sessions/{reply['session']}/stop")
        return reply

    return settle


@pytest.fixture
def finished_jobs(settings):
    database = Database(settings.database_url, "gateway")
    yield lambda: database.rows("SELECT attempts, last_error FROM jobs WHERE due_at IS NULL")
    database.close()


async def test_a_callback_is_signed_and_its_url_stays_out_of_the_log(api, settle, receiver):
    reply = await settle(f"{receiver.url}hook?token=hunter2%2F")
    [call] = await eventually(lambda: receiver.calls)
    secret = (await api.get("/callback-secret")).json()["secret"]
    body = Webhook(secret).verify(call.body, call.headers)
    assert (body["type"], call.path) == ("prompt.settled", "/hook?token=hunter2%2F")
    assert [body["data"][name] for name in ("session", "prompt")] == [reply["session"], reply["prompt"]]
    assert body["data"]["outcome"] == "cancelled"
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(call.body.replace(b"cancelled", b"completed"), call.headers)
    log = (await api.get(f"/sessions/{reply['session']}/log")).text
    assert "hunter2" not in log and "127.0.0.1" not in log


async def test_anything_but_2xx_is_retried_under_one_id(settle, receiver, finished_jobs):
    receiver.statuses += [500, 404, 302, 204]
    await settle(receiver.url)
    assert await eventually(finished_jobs) == [{"attempts": 4, "last_error": None}]
    assert len(receiver.calls) == 4
    assert len({(call.headers["webhook-id"], call.body) for call in receiver.calls}) == 1


async def test_410_ends_the_retries(settle, receiver, finished_jobs):
    receiver.statuses += [410]
    await settle(receiver.url)
    assert await eventually(finished_jobs) == [{"attempts": 1, "last_error": "127.0.0.1 answered 410"}]


async def test_an_event_that_comes_again_sends_nothing_new(api, settle, sessions, receiver, finished_jobs):
    session = (await settle(receiver.url))["session"]
    await eventually(finished_jobs)
    [record] = [
        line for line in (await api.get(f"/sessions/{session}/log")).content.splitlines() if b"_settled" in line
    ]
    await sessions.bus.publish_event("prompt_settled", session, "past-the-duplicate-window", record)

    async def is_consumed():
        consumer = await sessions.bus.connection.jetstream.consumer_info("offshift-events", "gateway-prompt_settled")
        return consumer.delivered.consumer_seq == 2 and not consumer.num_ack_pending

    await eventually(is_consumed)
    assert await finished_jobs() == [{"attempts": 1, "last_error": None}]
    assert len(receiver.calls) == 1


async def test_a_receiver_that_never_answers_delays_no_other(settle, receiver, monkeypatch):
    monkeypatch.setattr(jobs, "RUNNING_PER_LANE", 2)
    monkeypatch.setattr(jobs, "RUNNING", 4)
    monkeypatch.setattr(jobs, "BATCH", 1)
    held = []
    async with await asyncio.start_server(lambda _, writer: held.append(writer), "127.0.0.1") as silent:
        for _ in range(8):
            await settle(f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}/")
        await settle(receiver.url)
        await eventually(lambda: receiver.calls and len(held) >= 2)
        assert len(held) == 2
        for writer in held:
            writer.close()


async def test_a_url_that_is_plainly_not_allowed_is_refused_at_once(api):
    cases = {
        "http://10.0.0.1/": "callback_not_allowed",
        "http://127.0.0.2/": "callback_not_allowed",
        "http://[::1]/": "callback_not_allowed",
        "http://2130706434/": "callback_not_allowed",
        "file:///etc/passwd": "invalid_request",
        "http://": "invalid_request",
        "http://[": "invalid_request",
        "http://127.0.0.1:99999/": "invalid_request",
        "http://127.0.0.1/a b": "invalid_request",
    }
    for url, code in cases.items():
        body = {"target": "/no/where", "prompt": "true", "agent": "shell", "callback_url": url}
        assert (await api.post("/sessions", json=body)).json()["code"] == code, url
    assert (await api.get("/sessions")).json() == {"sessions": []}


async def test_delivery_checks_the_address_again_and_connects_only_to_the_checked_one(receiver, monkeypatch):
    secret = "whsec_" + "A" * 32
    with pytest.raises(TryAgain, match="loopback"):
        await webhooks.post(webhooks.parse_url(receiver.url), [], secret, "msg_1", b"{}")
    assert not receiver.calls

    async def checked(host, port, listed):
        return ["127.0.0.1"]

    monkeypatch.setattr(webhooks, "resolve_allowed", checked)
    url = webhooks.parse_url(receiver.url.replace("127.0.0.1", "receiver.invalid"))
    await webhooks.post(url, [], secret, "msg_1", b"{}")
    assert receiver.calls[0].headers["host"] == f"receiver.invalid:{url.port}"


async def test_a_redirect_is_not_followed(receiver):
    async def redirect(reader, writer):
        await reader.readuntil(b"{}")
        writer.write(f"HTTP/1.1 307 Go\r\nLocation: {receiver.url}\r\nContent-Length: 0\r\n\r\n".encode())
        writer.close()

    async with await asyncio.start_server(redirect, "127.0.0.1") as server:
        url = webhooks.parse_url(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        with pytest.raises(TryAgain, match="307"):
            await webhooks.post(url, ["127.0.0.1"], "whsec_" + "A" * 32, "msg_1", b"{}")
    assert not receiver.calls


def test_retries_carry_on_after_the_gateway_is_killed(make_stack, make_repository, receiver):
    stack = make_stack()
    receiver.statuses += [503] * 100
    session = stack.start(make_repository(), "echo new > file", callback_url=receiver.url)
    receiver.wait()
    stack.kill("gateway")
    refused = len(receiver.calls)
    receiver.statuses.clear()
    wait_until(lambda: len(receiver.calls) > refused)

    webhook = Webhook(stack.cli("callback-secret", check=True).stdout.strip())
    [data] = {json.dumps(webhook.verify(call.body, call.headers)["data"]) for call in receiver.calls}
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 1
    assert (json.loads(data)["outcome"], json.loads(data)["branch"]) == ("completed", stack.show(session)["branch"])
