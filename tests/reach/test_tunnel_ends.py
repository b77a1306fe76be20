"""Both ends of a tunnel, on a real NATS."""

import asyncio
import random
from types import SimpleNamespace

import pytest

from offshift_chassis import tunnel
from offshift_contracts.tunnels import FRAME, WINDOW_BYTES, State, subject
from tests.harness import eventually


@pytest.fixture
async def sides(connect, resources):
    sides = []
    for name, peer in (("gateway", "far"), ("far", "gateway")):
        bus = (await connect(name)).bus
        end, (carried, ours) = tunnel.TunnelEnd(bus, name, peer, "one"), tunnel.socket_pair()
        await end.listen()
        await bus.connection.broker.connection.flush()
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        resources.callback(writer.close)
        task = bus.connection.tasks.spawn(end.carry(carried))
        sides.append(SimpleNamespace(nats=bus.connection.broker.connection, reader=reader, writer=writer, task=task))
    return sides


@pytest.fixture
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(tunnel, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(tunnel, "SILENCE_SECONDS", 1)


async def test_a_slow_reader_holds_the_sender_back_and_loses_nothing_when_it_closes(sides):
    near, far = sides
    data, sent = random.Random(1).randbytes(20 * WINDOW_BYTES), [0]

    async def note(message):
        sent[0] += len(message.data) - FRAME.size

    await near.nats.subscribe(subject("gateway", "far", "one"), cb=note)
    near.writer.write(data)
    near.writer.close()
    await eventually(lambda: sent[0] >= WINDOW_BYTES)
    for _ in range(50):
        await near.nats.flush()
    assert sent[0] < 4 * WINDOW_BYTES

    assert await far.reader.read() == data
    await asyncio.gather(near.task, far.task)


async def test_a_lost_frame_ends_the_tunnel_and_what_follows_it_is_not_passed_on(sides):
    near, far = sides
    await near.nats.publish(subject("gateway", "far", "one"), FRAME.pack(State.OPEN, 7, 0) + b"later")
    assert await far.reader.read() == await near.reader.read() == b""
    await asyncio.gather(near.task, far.task)


async def test_a_side_that_dies_without_a_word_ends_the_tunnel(quick_heartbeat, sides):
    near, far = sides
    await far.nats.close()
    assert await near.reader.read() == b""
    await near.task
