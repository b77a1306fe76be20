"""Services of one process talk without NATS, and nothing else about it differs."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from offshift_chassis import neighbours
from offshift_chassis.service import connected
from offshift_contracts.message import Done
from offshift_contracts.problems import Refusal, Unavailable
from offshift_contracts.work import Diff, GetDiff, LendBlob

LEND = LendBlob(session="0123456789abcdef", piece="p")


@pytest.fixture
async def neighbour(settings):
    shared = neighbours.Neighbours()
    async with AsyncExitStack() as opened:

        async def open_bus(name):
            return (await opened.enter_async_context(connected(name, settings, shared))).bus

        yield open_bus


async def serve(bus, request_type, handler, **options):
    bus.on(request_type, handler, **options)
    await bus.serve()
    await bus.connection.client.flush()


async def done(request, sender):
    return Done()


async def test_a_neighbour_answers_without_nats_and_checks_the_sender(neighbour):
    async def diff(request, sender):
        return Diff(patch=sender * 200_000)

    publisher, gateway, slack = [await neighbour(name) for name in ("publisher", "gateway", "slack")]
    await serve(publisher, GetDiff, diff, senders={"gateway"})
    sent = gateway.connection.client.stats["out_bytes"]
    assert (await gateway.ask(GetDiff(session=LEND.session))).patch == "gateway" * 200_000
    assert gateway.connection.client.stats["out_bytes"] == sent
    with pytest.raises(Refusal, match="the slack service may not send"):
        await slack.ask(GetDiff(session=LEND.session))


@pytest.mark.parametrize("trouble", ["silent", "unavailable"])
async def test_another_replica_answers_what_the_neighbour_cannot(neighbour, connect, trouble):
    async def troubled(request, sender):
        if trouble == "silent":
            await asyncio.Future()
        raise Unavailable("its database is gone")

    await serve(await neighbour("sessions"), LendBlob, troubled)
    await serve((await connect("sessions")).bus, LendBlob, done)
    assert await (await neighbour("gateway")).ask(LEND, timeout=0.02, patience=30) == Done()


async def test_a_busy_neighbour_shares_with_other_replicas(neighbour, connect):
    async def held(request, sender):
        await shared.wait()
        return Done()

    async def elsewhere(request, sender):
        shared.set()
        return Done()

    shared, gateway = asyncio.Event(), await neighbour("gateway")
    await serve(await neighbour("sessions"), LendBlob, held)
    await serve((await connect("sessions")).bus, LendBlob, elsewhere)
    replies = await asyncio.gather(*(gateway.ask(LEND, timeout=30, patience=0) for _ in range(2 * neighbours.BUSY)))
    assert replies == [Done()] * 2 * neighbours.BUSY


async def test_a_feed_reaches_a_neighbour_once_and_other_processes_too(neighbour, connect):
    sessions, gateway, far = await neighbour("sessions"), await neighbour("gateway"), (await connect("sessions")).bus
    near_heard, far_heard = asyncio.Queue(), asyncio.Queue()
    async with (
        gateway.feed("sessions", "log", near_heard.put_nowait),
        far.feed("sessions", "log", far_heard.put_nowait),
    ):
        for bus in (gateway, far):
            await bus.connection.client.flush()
        await sessions.publish_feed("log", [b"1", b"2"])
        assert await far_heard.get() == [b"1", b"2"]
        await far.publish_feed("log", [b"3"])
        assert [await near_heard.get(), await near_heard.get()] == [[b"1", b"2"], [b"3"]]
