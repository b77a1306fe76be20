import asyncio
import json
import random
import socket
from contextlib import aclosing

import httpx

from offshift_gateway import watching
from offshift_gateway.routes import logs
from tests.harness import eventually


def events_in(buffer):
    """The whole events at the start of `buffer`, as ids and data, and the rest of it."""
    *frames, rest = buffer.split(b"\n\n")
    fields = [frame.split(b"\n") for frame in frames if not frame.startswith(b":")]
    return [(int(id.removeprefix(b"id: ")), data.removeprefix(b"data: ")) for id, data in fields], rest


async def read_events(api, session, received, **options):
    async with api.stream("GET", f"/sessions/{session}/events", **options) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        rest = b""
        async for piece in response.aiter_bytes():
            events, rest = events_in(rest + piece)
            received += events


async def stored(api, session):
    return list(enumerate((await api.get(f"/sessions/{session}/log")).content.splitlines(), 1))


async def add_events(api, session, prompts, text="true"):
    for _ in range(prompts):
        path = f"/sessions/{session}/prompts"
        prompt = (await api.post(path, json={"prompt": text})).json()["prompt"]
        await api.post(f"{path}/{prompt}/stop")


async def assert_all_arrive(api, session, readers, received, after=0):
    log = await stored(api, session)
    await eventually(lambda: all(events and events[-1][0] == len(log) for events in received))
    for reader in readers:
        reader.cancel()
    assert all(events == log[after:] for events in received)


async def test_a_feed_that_loses_repeats_and_reorders_still_gives_each_event_once(api, start, sessions, monkeypatch):
    publish, chance, late, is_last = sessions.bus.publish_feed, random.Random(1), [], False

    async def unreliable(log, records):
        late.extend([records] * chance.choice([0, 1, 1, 2]))
        chance.shuffle(late)
        while late and chance.random() < 0.6 and not is_last:
            await publish(log, late.pop())

    monkeypatch.setattr(sessions.bus, "publish_feed", unreliable)
    session, received = (await start())["session"], [[], [], []]
    readers = [asyncio.create_task(read_events(api, session, events)) for events in received]
    await eventually(lambda: all(received))
    await add_events(api, session, 30, "line\nseparator\u2028return\r")
    is_last = True
    await add_events(api, session, 1)
    await assert_all_arrive(api, session, readers, received)


async def test_events_come_from_the_feed_without_waiting_for_a_check(api, start, monkeypatch):
    monkeypatch.setattr(watching, "FIRST_CHECK_SECONDS", 1000)
    session, received = (await start())["session"], []
    reader = asyncio.create_task(read_events(api, session, received, params={"after": 2}))
    await eventually(lambda: received)
    await add_events(api, session, 5)
    await assert_all_arrive(api, session, [reader], [received], after=2)


async def test_last_event_id_wins_over_after(api, start):
    session, received = (await start())["session"], []
    options = {"params": {"after": 1}, "headers": {"Last-Event-ID": "2"}}
    reader = asyncio.create_task(read_events(api, session, received, **options))
    await assert_all_arrive(api, session, [reader], [received], after=2)


async def test_a_quiet_stream_is_kept_alive(api, start, monkeypatch):
    monkeypatch.setattr(logs, "KEEP_ALIVE_SECONDS", 0.01)
    async with (
        api.stream("GET", f"/sessions/{(await start())['session']}/events?after=3") as response,
        aclosing(response.aiter_lines()) as lines,
    ):
        assert await anext(lines) == ": keep-alive"


async def test_a_client_that_never_reads_holds_little_delays_nobody_and_loses_nothing(api, start, monkeypatch):
    windows, written, as_events = [], [], logs._as_events

    class Observed(watching.Window):
        def __init__(self):
            super().__init__()
            windows.append(self)

    def counting(records, after):
        written.append(sum(map(len, records)))
        return as_events(records, after)

    monkeypatch.setattr(watching, "Window", Observed)
    monkeypatch.setattr(logs, "_as_events", counting)
    session, megabyte = (await start())["session"], 2**20
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        stalled.connect((api.base_url.host, api.base_url.port))
        request = f"GET /api/v1/sessions/{session}/events HTTP/1.0\r\nAuthorization: {api.headers['authorization']}"
        stalled.sendall(f"{request}\r\n\r\n".encode())
        received = []
        reader = asyncio.create_task(read_events(api, session, received))
        await eventually(lambda: windows and len(windows[0].watchers) == 2)
        await add_events(api, session, 60, "x" * (megabyte // 2))
        await assert_all_arrive(api, session, [reader], [received])

        [window] = windows
        assert sum(map(len, window._records.values())) < watching.WINDOW_BYTES + megabyte
        # Of the 30 MB, the stalled client was handed what the kernel buffers, and two pieces more.
        assert sum(written) - sum(len(data) for _, data in received) < 12 * megabyte

        def read_at_last():
            stalled.settimeout(30)
            with stalled.makefile("rb") as lines:
                ids = (int(line[4:]) for line in lines if line.startswith(b"id: "))
                return [next(ids) for _ in received]

        assert await asyncio.to_thread(read_at_last) == [position for position, _ in received]
    await eventually(window.unwatched.is_set)


def test_a_client_that_reconnects_at_random_points_gets_each_event_once(stack, make_repository):
    session = stack.start(make_repository(), "for n in $(seq 600); do echo $n; sleep 0.002; done")
    chance, received, connections = random.Random(2), [], 0
    while not (received and b".prompt_settled." in received[-1][1]):
        headers = {"Last-Event-ID": str(received[-1][0])} if received else {}
        connections += 1
        with stack.api.stream("GET", f"/api/v1/sessions/{session}/events", headers=headers) as response:
            buffer, cut = b"", chance.randrange(500, 8000)
            for piece in response.iter_bytes():
                buffer += piece
                if len(buffer) >= cut or b".prompt_settled." in buffer:
                    break
        events, _ = events_in(buffer[: max(cut, buffer.find(b"\n\n") + 2)])
        received += events
    assert connections > 10
    assert [(position, json.loads(data)) for position, data in received] == list(enumerate(stack.events(session), 1))


def test_one_stream_rides_out_the_death_of_sessions_and_nats(make_stack, make_repository):
    stack = make_stack(separate=True)
    session = stack.start(make_repository(), "for n in $(seq 300); do echo $n; sleep 0.01; done")
    received, victims = [], {20: "sessions", 60: "nats"}
    with stack.api.stream("GET", f"/api/v1/sessions/{session}/events", timeout=httpx.Timeout(60)) as response:
        for line in response.iter_lines():
            if line.startswith("data: "):
                received.append(json.loads(line[6:]))
                if victim := victims.pop(len(received), None):
                    stack.kill(victim)
                if ".prompt_settled." in line:
                    break
    assert not victims
    assert received == stack.events(session)
    assert received[-1]["data"]["outcome"] == "completed"
