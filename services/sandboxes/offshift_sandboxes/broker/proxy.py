"""The HTTP proxy: CONNECT tunnels, and plain requests with an absolute address."""

import asyncio
import re
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from offshift_chassis.addresses import AddressRefused, HostNotFound, host_and_port, plain_host
from offshift_sandboxes.broker import limits
from offshift_sandboxes.broker.guest import Guest
from offshift_sandboxes.broker.upstream import BUFFER_BYTES, CompanyProxyFailed, Streams, Upstream

_REQUEST_LINE = re.compile(r"([A-Z-]+) ([!-~\x80-\xff]+) (HTTP/1\.[01])")
_HOST = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")
_HOP_HEADERS = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")
# Lists what may pass, so that a company's proxy can find no body, and no second request, in the head.
_DOWNLOAD_HEADER = re.compile(
    r"(accept(-[a-z]+)?|authorization|cache-control|cookie|git-protocol|if-[a-z-]+|pragma|range|user-agent):[ -~]*",
    re.IGNORECASE,
)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class ProxyError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class ProxyRequest(NamedTuple):
    name: str
    port: int
    head: bytes | None
    """What to send to the host first; None for a tunnel."""

    download: bytes | None = None
    """A plain GET or HEAD, as a company's proxy takes it. Many such proxies tunnel only to port 443."""

    @property
    def host(self) -> str:
        return host_and_port(self.name, None if self.port in (80, 443) else self.port)


def read_request(head: bytes) -> ProxyRequest:
    line, *headers = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    if not (parts := _REQUEST_LINE.fullmatch(line)):
        raise ProxyError(400, "this is not an HTTP request")
    method, target, version = parts.groups()
    is_tunnel = method == "CONNECT"
    unusable = ProxyError(400, "a proxy takes CONNECT host:port, or a request for an http:// address")
    try:
        url = urlsplit(f"http://{target}" if is_tunnel else target)
        name, port = plain_host(url.hostname or ""), url.port or (None if is_tunnel else 80)
    except ValueError:
        raise unusable from None
    if url.scheme != "http" or not port or not _HOST.fullmatch(name):
        raise unusable
    if is_tunnel:
        return ProxyRequest(name, port, None)
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    # Many servers take a bare line end for a line's end, and so would find a second `Host` there.
    whole = (header for header in headers if "\n" not in header and "\r" not in header)
    kept = [header for header in whole if header.partition(":")[0].strip().lower() not in _HOP_HEADERS]
    # One request a connection, since the client's next may be for another host.
    authority = host_and_port(name, url.port)

    def head_for(target: str, headers: Iterable[str]) -> bytes:
        lines = [f"{method} {target} {version}", f"Host: {authority}", "Connection: close", *headers, "", ""]
        return "\r\n".join(lines).encode("latin-1")

    download = head_for(f"http://{authority}{path}", filter(_DOWNLOAD_HEADER.fullmatch, kept))
    return ProxyRequest(name, port, head_for(path, kept), download if method in ("GET", "HEAD") else None)


def plain_reply(status: int, reason: str) -> bytes:
    body = f"offshift: {reason}\n".encode()
    # Most clients show only the status line of a refused tunnel.
    phrase = f"{_PHRASES.get(status, 'Error')} (offshift: {reason})"
    head = f"HTTP/1.1 {status} {phrase}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close"
    return f"{head}\r\n\r\n".encode() + body


class Proxy:
    def __init__(self, guest: Guest, upstream: Upstream) -> None:
        self._guest, self._upstream = guest, upstream

    async def serve(self, connection: socket.socket) -> None:
        reader, writer = inside = await asyncio.open_unix_connection(sock=connection, limit=limits.HEAD_BYTES)
        writers = [writer]
        try:
            try:
                request = read_request(await _read_head(reader))
                reply, outside = await self._connect(request)
            except ProxyError as error:
                return await _refuse(inside, error)
            writers.append(outside[1])
            if reply:
                # Nothing more goes out: the company's proxy would take it for a request to any host.
                writer.write(reply)
                return await _splice(inside, outside, sends=False)
            if request.head is None:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                outside[1].write(request.head)
            await _splice(inside, outside)
        finally:
            for each in writers:
                each.transport.abort()

    async def _connect(self, request: ProxyRequest) -> tuple[bytes, Streams]:
        """The connection, after the head of its reply if a company's proxy has already been given the request."""
        host, upstream = request.host, self._upstream
        # Before any look-up, since a name sent to a name server is itself a message to the outside.
        if not await self._guest.may_reach(host):
            remedy = "a maintainer can add it to the project's hosts, or an operator to OFFSHIFT_ALLOWED_HOSTS"
            raise self._refusal(host, f"{host} is not an allowed host; {remedy}")
        try:
            if request.download and upstream.company.proxy_for(request.name, request.port):
                reply, outside = await upstream.ask_proxy(request.name, request.port, request.download)
            else:
                reply, outside = b"", await upstream.connect(request.name, request.port)
        except CompanyProxyFailed as error:
            raise ProxyError(error.status or 502, f"{host}: {error}") from None
        except HostNotFound as error:
            raise ProxyError(502, error.reason) from None
        except AddressRefused as error:
            raise self._refusal(host, f"{error.reason}; an operator can add it to OFFSHIFT_PRIVATE_HOSTS") from None
        except OSError as error:
            raise ProxyError(502, f"{host} could not be reached: {error.strerror or 'timed out'}") from None
        self._guest.reached(host)
        return reply, outside

    def _refusal(self, host: str, reason: str) -> ProxyError:
        self._guest.refused(host, reason)
        return ProxyError(403, reason)


async def _read_head(reader: asyncio.StreamReader) -> bytes:
    try:
        async with asyncio.timeout(limits.HEAD_SECONDS):
            return await reader.readuntil(b"\r\n\r\n")
    except asyncio.LimitOverrunError:
        raise ProxyError(431, f"a request's head may have {limits.HEAD_BYTES:,} bytes") from None
    except asyncio.IncompleteReadError:
        raise ProxyError(400, "the request ended inside its head") from None


async def _refuse(inside: Streams, error: ProxyError) -> None:
    reader, writer = inside
    if writer.is_closing():
        return
    writer.write(plain_reply(error.status, str(error)))
    writer.write_eof()
    # Closing on a client that is still sending would reset the connection before it has read why.
    async with asyncio.timeout(limits.HEAD_SECONDS):
        while await reader.read(BUFFER_BYTES):
            pass


async def _splice(inside: Streams, outside: Streams, *, sends: bool = True) -> None:
    """Copy both ways until both have ended, one breaks, or neither moves."""
    clock = asyncio.get_running_loop().time
    async with asyncio.timeout(limits.IDLE_SECONDS) as idle:

        def moved() -> None:
            if not idle.expired():
                idle.reschedule(clock() + limits.IDLE_SECONDS)

        if not sends:
            return await _copy(outside[0], inside[1], moved)
        sending = asyncio.create_task(_send(inside[0], outside[1], moved))
        try:
            await _copy(outside[0], inside[1], moved)
            await sending
        finally:
            sending.cancel()


async def _send(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, moved: Callable[[], None]) -> None:
    """A host may stop reading and still answer, as when it refuses an upload. So a failure here ends only this way."""
    with suppress(OSError):
        await _copy(reader, writer, moved)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, moved: Callable[[], None]) -> None:
    # With no buffer of its own, `drain` means that the kernel has it all, and aborting afterwards loses nothing.
    writer.transport.set_write_buffer_limits(0)
    try:
        while (data := await reader.read(BUFFER_BYTES)) and not writer.is_closing():
            moved()
            writer.write(data)
            await writer.drain()
    finally:
        if not writer.is_closing():
            writer.write_eof()
