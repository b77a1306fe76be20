import asyncio
import hashlib
import random
import socket

import pytest
from aiohttp import web

from offshift_sandboxes.broker import limits
from offshift_sandboxes.broker.proxy import read_request
from tests.harness import eventually


async def echo(request):
    body = await request.content.read()
    return web.json_response({"path": request.raw_path, "headers": dict(request.headers), "body": body.decode()})


@pytest.fixture
def tunnel_to(resources, inside, guest):
    async def open_tunnel(handle):
        server = await asyncio.start_server(handle, "127.0.0.1", 0)
        resources.callback(server.close)
        host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        guest.allowed.add(host)
        reader, writer = await inside.open(f"PCONNECT {host} HTTP/1.1\r\n\r\n".encode())
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
        return reader, writer

    return open_tunnel


async def test_a_plain_request_reaches_the_host_in_its_address_without_the_proxys_headers(inside, guest, http, serve):
    hosts = [await serve(echo), await serve(echo)]
    guest.allowed |= set(hosts)
    headers = {"Host": "other.example", "Proxy-Authorization": "x", "X-Kept": "yes"}
    for host in hosts:
        reply = await http.post(f"http://{host}/a%20b?c=d", proxy=inside.proxy, data="hello", headers=headers)
        seen = await reply.json()
        assert (seen["path"], seen["body"]) == ("/a%20b?c=d", "hello")
        assert {name: seen["headers"].get(name) for name in headers} == {
            "Host": host,
            "Proxy-Authorization": None,
            "X-Kept": "yes",
        }
    assert guest.reaches == hosts


async def test_a_tunnel_carries_every_byte_and_each_way_ends_by_itself(tunnel_to):
    data = random.Random(1).randbytes(20_000_000)

    async def return_when_all_came(reader, writer):
        writer.write(await reader.read())
        writer.close()

    reader, writer = await tunnel_to(return_when_all_came)
    writer.write(data)
    writer.write_eof()
    assert hashlib.sha256(await reader.read()).digest() == hashlib.sha256(data).digest()


async def test_a_sandbox_that_does_not_read_holds_the_host_back_until_the_tunnel_is_idle(tunnel_to, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.3)
    sent = asyncio.get_running_loop().create_future()

    async def send_for_ever(reader, writer):
        megabytes = 0
        try:
            for megabytes in range(200):  # noqa: B007
                writer.write(bytes(1_000_000))
                await writer.drain()
        except OSError:
            pass
        sent.set_result(megabytes)
        writer.close()

    await tunnel_to(send_for_ever)
    assert await sent < 100


async def test_a_host_that_is_not_allowed_is_refused_with_the_reason(inside, guest, http, serve):
    host = await serve(echo)
    reply = await http.post(f"http://{host}/", proxy=inside.proxy, data=bytes(500_000))
    assert reply.status == 403
    assert "OFFSHIFT_ALLOWED_HOSTS" in await reply.text()
    assert ([name for name, _ in guest.refusals], guest.reaches) == ([host], [])


@pytest.mark.parametrize("private_hosts", [[]])
async def test_an_allowed_name_that_leads_to_an_unlisted_address_is_refused(inside, guest, serve):
    host = (await serve(echo)).replace("127.0.0.1", "localhost")
    guest.allowed.add(host)
    reader, _ = await inside.open(f"PCONNECT {host.upper()} HTTP/1.1\r\n\r\n".encode())
    assert (await reader.read()).startswith(b"HTTP/1.1 403")
    reason = "localhost leads to a loopback address; an operator can add it to OFFSHIFT_PRIVATE_HOSTS"
    assert guest.refusals == [(host, reason)]


async def test_a_host_that_is_down_is_neither_refused_nor_reached(inside, guest, http):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        guest.allowed.add(host := f"127.0.0.1:{not_listening.getsockname()[1]}")
        assert (await http.get(f"http://{host}/", proxy=inside.proxy)).status == 502
    assert guest.refusals == guest.reaches == []


@pytest.mark.parametrize(
    ("line", "host"),
    [
        ("CONNECT Example.COM.:443", "example.com"),
        ("CONNECT example.com:22", "example.com:22"),
        ("CONNECT [::1]:8080", "[::1]:8080"),
        ("GET http://allowed.example@example.com", "example.com"),
    ],
)
def test_a_host_has_one_spelling(line, host):
    assert read_request(f"{line} HTTP/1.1\r\n\r\n".encode()).host == host


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"\x16\x03\x01", 400),
        (b"GET / HTTP/1.1", 400),
        (b"GET https://127.0.0.1/ HTTP/1.1", 400),
        (b"CONNECT 127.0.0.1 HTTP/1.1", 400),
        (b"CONNECT 127.0.0.1:99999 HTTP/1.1", 400),
        (b"CONNECT a*b:80 HTTP/1.1", 400),
        pytest.param(b"GET " + b"a" * 200_000, 431, id="long"),
    ],
)
async def test_what_is_not_a_proxy_request_is_answered_so(inside, guest, head, status):
    reader, _ = await inside.open(b"P" + head + b"\r\n\r\n")
    assert (await reader.read()).startswith(b"HTTP/1.1 %d" % status)
    assert guest.refusals == []


async def test_the_host_sees_the_end_when_the_sandbox_vanishes(tunnel_to):
    ended = []

    async def wait_for_end(reader, writer):
        ended.append(await reader.read())
        writer.close()

    _, writer = await tunnel_to(wait_for_end)
    writer.transport.abort()
    await eventually(lambda: ended, 10)
