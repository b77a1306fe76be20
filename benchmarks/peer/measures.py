"""The same measures, of OpenHands. It has no sandbox, and an event is a stored message of about 200 bytes."""

import asyncio
import re
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from benchmarks import events, footprint, starting
from benchmarks.bench import Figure, Figures, median_of, moment_when
from benchmarks.peer.server import CONVERSATIONS, Peer
from offshift_cli.demo.script import Call, Say

SENT = re.compile(r"sent:([\d.]+)")
POSTERS = 8


def _text(number: int) -> str:
    return f"sent:{time.time()} grep --line-number 'def handler_{number}' src/module_{number}.py".ljust(200, ".")


async def _post(peer: Peer, conversation: str, count: int, posters: int = 1) -> None:
    async def poster() -> None:
        for number in range(count // posters):
            await peer.add_event(conversation, _text(number))

    await asyncio.gather(*(poster() for _ in range(posters)))


async def _delays(frames: AsyncIterator[str], messages: int) -> tuple[list[float], int]:
    """How long each message took, and how many events came in all: it stores more than the messages."""
    delays, stored = [], 0
    async for frame in frames:
        stored += 1
        if sent := SENT.search(frame):
            delays.append(time.time() - float(sent[1]))
        if len(delays) == messages:
            break
    return delays, stored


async def throughput(peer: Peer) -> Figures:
    for sessions, name in events.THROUGHPUT.items():
        each, posters = 800 // sessions, max(POSTERS // sessions, 1)
        async with AsyncExitStack() as opened:
            ids = [await peer.start() for _ in range(sessions)]
            streams = [await opened.enter_async_context(peer.watch(conversation)) for conversation in ids]
            # The first message prepares the agent, as our first prompt takes the boot out of the figure.
            for conversation, frames in zip(ids, streams, strict=True):
                await peer.add_event(conversation, _text(0))
                await _delays(frames, 1)
            began = time.time()
            reading = asyncio.gather(*(_delays(frames, each) for frames in streams))
            await asyncio.gather(*(_post(peer, conversation, each, posters) for conversation in ids))
            yield Figure(name, sum(stored for _, stored in await reading) / (time.time() - began), "a second")


async def latency(peer: Peer) -> Figures:
    conversation, rate, count = await peer.start(), 20, 200
    await peer.add_event(conversation, "The first one prepares the agent.")
    async with peer.watch(conversation) as frames:
        reading, began = asyncio.ensure_future(_delays(frames, count)), time.time()
        for number in range(count):
            await asyncio.sleep(began + number / rate - time.time())
            await peer.add_event(conversation, _text(number))
        for figure in events.percentiles(rate, (await reading)[0]):
            yield figure


async def reading(peer: Peer) -> Figures:
    conversation = await peer.start()
    await _post(peer, conversation, 5000, POSTERS)

    async def download() -> float:
        began, count, page = time.time(), 0, ""
        while count < 10_000:
            found = await peer.call("GET", f"{CONVERSATIONS}/{conversation}/events/search?limit=100{page}")
            count, page = count + len(found["items"]), f"&page_id={found['next_page_id']}"
        return time.time() - began

    yield await median_of(events.READING, download, times=3)
    peer.down()
    await peer.up()
    yield Figure(events.READING_AFTER_RESTART, 1000 * await download(), "ms")


async def joining(peer: Peer) -> Figures:
    await _to_model_request(peer)
    marker = peer.model.script(Call("terminal", {"command": "touch began; sleep 8"}), Say("Done."))
    conversation = await peer.start(marker, tools=("terminal",))
    await moment_when((peer.directory / "work/began").exists)
    await asyncio.sleep(0.5)
    began = time.time()
    async with peer.watch(conversation) as frames:
        await anext(frames)
        yield Figure(events.JOINING, 1000 * (time.time() - began), "ms")


async def _to_model_request(peer: Peer) -> float:
    marker, began = peer.model.script(Say("Done.")), time.time()
    starting_it = asyncio.ensure_future(peer.start(marker))
    seconds = await moment_when(lambda: peer.model.requests_for(marker)) - began
    path = f"{CONVERSATIONS}/{await starting_it}"
    while (await peer.call("GET", path))["execution_status"] != "finished":
        await asyncio.sleep(0.02)
    return seconds


async def claude(peer: Peer) -> Figures:
    cold = []
    for _ in range(3):
        peer.down()
        await peer.up()
        cold.append(await _to_model_request(peer))
    yield Figure(starting.CLAUDE_COLD, 1000 * statistics.median(cold), "ms")
    yield await median_of(starting.CLAUDE_WARM, lambda: _to_model_request(peer), times=9)


async def accepting(peer: Peer) -> Figures:
    """Its conversations are only created. None has a prompt, so none runs."""
    await peer.start()
    yield (figure := await starting.accepted_by(peer.start))
    yield figure._replace(name=starting.ONLY_ACCEPTED)


async def up(peer: Peer) -> Figures:
    async def once() -> float:
        peer.down()
        return await peer.up()

    yield await median_of(footprint.UP, once, times=3)


async def idle(peer: Peer) -> Figures:
    async for figure in footprint.idle_cost(peer.process.pid):
        yield figure
