import asyncio
import os
import socket
import stat

import pytest

from offshift_sandboxes.broker import Broker, limits
from tests.broker.inside import Inside, RecordingGuest
from tests.harness import eventually

REQUEST = b"AGET /nothing HTTP/1.1\r\nHost: x\r\n\r\n"


async def status_of(inside):
    reader, writer = await inside.open(REQUEST)
    return int((await reader.readline()).split()[1]), reader, writer


async def test_a_broker_replaces_a_stale_socket_under_a_long_path(tmp_path, guest, upstream, monkeypatch):
    (directory := tmp_path / ("long" * 40)).mkdir()
    monkeypatch.chdir(directory)
    for _ in range(2):
        async with Broker(directory / "socket", guest, upstream), Inside("socket") as inside:
            assert stat.S_IMODE((directory / "socket").stat().st_mode) == 0o666
            assert (await status_of(inside))[0] == 404


async def test_the_control_connection_is_handed_over_with_only_its_first_byte_read(inside, guest):
    await inside.open(b"Chello")
    [connection] = await eventually(lambda: guest.controls)
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    assert await reader.readexactly(5) == b"hello"
    writer.close()


async def test_closing_ends_every_connection_and_leaves_no_descriptor(tmp_path, guest, upstream):
    def descriptors():
        return len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    async def once():
        async with Inside(tmp_path / "socket") as inside:
            async with Broker(tmp_path / "socket", guest, upstream):
                readers = [(await inside.open(start))[0] for start in (b"", b"P", b"A")]
                readers.append((await status_of(inside))[1])
            await asyncio.wait_for(asyncio.gather(*(reader.read() for reader in readers)), 10)

    await once()
    before = descriptors()
    for _ in range(10):
        await once()
    await eventually(lambda: descriptors() <= before, 10)
    with socket.socket(socket.AF_UNIX) as late, pytest.raises(ConnectionRefusedError):
        late.connect(str(tmp_path / "socket"))


async def test_a_sandbox_at_its_limit_keeps_its_control_channel_and_slows_no_other(
    inside, guest, upstream, tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "CONNECTIONS", 3)
    opened = [await status_of(inside) for _ in range(4)]
    assert [status for status, *_ in opened] == [404, 404, 404, 503]
    await inside.open(b"C")
    (await eventually(lambda: guest.controls))[0].close()
    async with Broker(tmp_path / "other", RecordingGuest(), upstream), Inside(tmp_path / "other") as other:
        assert (await status_of(other))[0] == 404
    opened[0][2].close()

    async def has_room():
        return (await status_of(inside))[0] == 404

    await eventually(has_room)


@pytest.mark.parametrize("start", [b"", b"?", b"PCONNECT", b"APOST /mcp HTTP/1.1\r\n", REQUEST])
async def test_a_connection_that_falls_silent_is_closed(inside, monkeypatch, start):
    monkeypatch.setattr(limits, "HEAD_SECONDS", 0.05)
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.05)
    reader, _ = await inside.open(start)
    await asyncio.wait_for(reader.read(), 10)
    assert reader.at_eof()


async def test_a_malformed_request_is_refused_and_reaches_no_log(inside, caplog, capsys):
    reader, _ = await inside.open(b"AGET /\x00 planted\r\n\r\n")
    assert b" 400 " in await reader.readline()
    assert "planted" not in caplog.text + "".join(capsys.readouterr())
