"""The control connection between a supervisor and its host."""

import asyncio
import json
import os
import socket
from contextlib import suppress

import pytest
from hypothesis import strategies as st

from offshift_sandboxes.link import Link
from offshift_sandboxes.record import Record
from offshift_supervisor import wire
from offshift_supervisor.processes import Pipe
from tests.fuzz.making import damaged, fuzz

PAYLOADS = st.lists(st.binary(max_size=20), min_size=1, max_size=6)


def framed(payloads):
    return b"".join(wire.HEADER.pack(at + 1, wire.STDOUT, 1, len(each)) + each for at, each in enumerate(payloads))


class Host:
    def __init__(self):
        self.record, self.payloads = Record(), []
        self.link = Link(self.record, lambda: self.link.saved())

    async def hears(self, *connections):
        """What the host says on each connection, given what the supervisor sends before it hangs up."""

        async def room():
            pass

        running = asyncio.create_task(self.link.run(lambda kind, process, data: self.payloads.append(data), room))
        said = []
        for data in connections:
            ours, theirs = socket.socketpair()
            self.link.offer(theirs)
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            writer.write(data)
            writer.write_eof()
            with suppress(ConnectionError):
                said.append(await reader.read())
            writer.close()
            if running.done():
                break
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
        return said


@fuzz(payloads=PAYLOADS, cuts=st.lists(st.integers(0, 200), max_size=3))
def test_each_frame_arrives_once_and_in_order_wherever_connections_break(payloads, cuts):
    host, stream = Host(), framed(payloads)
    asyncio.run(host.hears(*(stream[:cut] for cut in cuts), stream))
    assert host.payloads == payloads


@fuzz(stream=PAYLOADS.map(framed).flatmap(damaged))
def test_damaged_frames_are_refused_or_counted_and_never_hang_the_host(stream):
    host = Host()
    try:
        asyncio.run(host.hears(stream))
    except ValueError as error:
        assert "frame" in str(error) or "invalid literal" in str(error)
    assert len(host.payloads) <= host.record.frames <= len(stream) // wire.HEADER.size


def test_a_frame_past_the_limit_is_refused_by_its_header():
    with pytest.raises(ValueError, match="too long"):
        asyncio.run(Host().hears(wire.HEADER.pack(1, wire.STDOUT, 1, wire.FRAME_BYTES + 1)))


@fuzz(texts=st.lists(st.text(), min_size=1, max_size=4), obeyed=st.integers(0, 4))
def test_an_order_is_one_line_and_is_sent_again_until_it_is_obeyed(texts, obeyed):
    async def exchange():
        host, number = Host(), b"%d" % obeyed
        for text in texts:
            host.link.order("write", text=text)
        return await host.hears(wire.HEADER.pack(1, wire.OBEYED, 0, len(number)) + number, b"")

    def ordered(said):
        lines = said.split(b"\n")[:-1]
        return [order["arguments"]["text"] for line in lines for order in json.loads(line)["orders"]]

    assert [ordered(said) for said in asyncio.run(exchange())] == [texts, texts[obeyed:]]


class Kept(list):
    def add(self, kind, process, payload=b""):
        self.append((kind, payload))

    def wait_for_room(self):
        pass


def relayed(output, sizes, *, lines):
    frames = Kept()
    pipe = Pipe(frames, wire.STDOUT, 1, lines=lines)
    os.write(pipe.child_fd, output)
    os.close(pipe.child_fd)
    for size in sizes:
        pipe.relay(size)
    pipe.finish()
    os.close(pipe.fd)
    return frames


OUTPUT = st.lists(st.sampled_from([b"a", b"\n", b"\r", "é".encode(), "😀".encode(), b"\xff", b"\xf0\x9f"])).map(
    b"".join
)


@fuzz(output=OUTPUT, sizes=st.lists(st.integers(1, 5)))
def test_output_is_cut_only_between_lines_or_characters(output, sizes):
    lines = [payload for _, payload in relayed(output, sizes, lines=True)]
    assert b"".join(lines) == output
    assert all(payload.endswith(b"\n") for payload in lines[:-1])
    text = "".join(payload.decode() for _, payload in relayed(output, sizes, lines=False))
    assert text == output.decode(errors="replace")


def test_a_line_past_the_limit_is_left_out_and_its_neighbours_are_kept(monkeypatch):
    monkeypatch.setattr(wire, "LINE_BYTES", 10)
    frames = relayed(b"one\n" + b"x" * 50 + b"\ntwo\n", [4] * 13, lines=True)
    assert frames == [(wire.STDOUT, b"one\n"), (wire.LINE_CUT, b""), (wire.STDOUT, b"two\n")]
