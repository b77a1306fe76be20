"""The connections that all brokers of a process make to the outside, directly or through a company's proxy."""

import asyncio
import re
from base64 import b64encode
from collections.abc import Collection
from typing import Self
from urllib.parse import unquote, urlsplit

import aiohttp

from offshift_chassis.addresses import AddressRefused, HostNotFound, host_and_port, is_listed, resolve_allowed
from offshift_chassis.proxy_errors import without_proxy_password
from offshift_sandboxes.broker import limits
from offshift_sandboxes.company import CompanySettings

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
BUFFER_BYTES = 256 * 1024

_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})\b")
# Names that no public name server knows.
_INNER_NAME = re.compile(r"[^.]+|.+\.(internal|local|localdomain|home\.arpa)")


class CompanyProxyFailed(Exception):
    """Its own words are left out: a proxy's error page may quote the request, and with it the password."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(f"the company's proxy {reason}")
        self.status = status


class Upstream:
    http: aiohttp.ClientSession
    """For model endpoints only. The operator chose their addresses, so no address rule applies."""

    def __init__(self, private_hosts: Collection[str], company: CompanySettings | None = None) -> None:
        self.company = company or CompanySettings()
        self._private_hosts = [*private_hosts, *self.company.hosts()]

    async def __aenter__(self) -> Self:
        self.http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self.company.tls_context() if self.company.ca_file else True),
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[without_proxy_password],
            timeout=aiohttp.ClientTimeout(sock_connect=limits.CONNECT_SECONDS, sock_read=limits.IDLE_SECONDS),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.http.close()

    async def connect(self, host: str, port: int) -> Streams:
        """Raises `AddressRefused`, `CompanyProxyFailed`, or the `OSError` of the last address tried."""
        if self.company.proxy_for(host, port):
            target = host_and_port(host, port)
            head = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode()
            return (await self.ask_proxy(host, port, head))[1]
        addresses = await resolve_allowed(host, port, self._private_hosts)
        for address in addresses[:-1]:
            try:
                return await _open(address, port, limits.CONNECT_SECONDS / 10)
            except OSError:
                continue
        return await _open(addresses[-1], port, limits.CONNECT_SECONDS)

    async def ask_proxy(self, host: str, port: int, head: bytes) -> tuple[bytes, Streams]:
        """Send the company's proxy a request for this host. Returns the head of a good reply, and the connection."""
        await self._check_for_proxy(host, port)
        proxy = urlsplit(self.company.proxy)
        if proxy.username:
            account = b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode())
            head = head.replace(b"\r\n", b"\r\nProxy-Authorization: Basic %b\r\n" % account, 1)
        try:
            reader, writer = streams = await _open(proxy.hostname or "", proxy.port or 80, limits.CONNECT_SECONDS)
        except OSError as error:
            raise CompanyProxyFailed(f"is not answering ({error.strerror or 'timed out'})") from None
        try:
            writer.write(head)
            return await _good_reply(reader, is_tunnel=head.startswith(b"CONNECT ")), streams
        except BaseException:
            writer.transport.abort()
            raise

    async def _check_for_proxy(self, host: str, port: int) -> None:
        """The proxy looks the name up for itself. Behind one, this machine often cannot, and then the name passes."""
        try:
            await resolve_allowed(host, port, self._private_hosts)
        except HostNotFound:
            if _INNER_NAME.fullmatch(host) and not is_listed(host, port, self._private_hosts):
                raise AddressRefused(f"{host} is a name on a private network") from None


async def _good_reply(reader: asyncio.StreamReader, *, is_tunnel: bool) -> bytes:
    try:
        async with asyncio.timeout(limits.CONNECT_SECONDS if is_tunnel else limits.IDLE_SECONDS):
            head = await reader.readuntil(b"\r\n\r\n")
    except (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        head = b""
    if not (line := _STATUS_LINE.match(head)):
        raise CompanyProxyFailed("gave no answer")
    if (status := int(line[1])) == 407:
        raise CompanyProxyFailed("answered 407; an operator can put a user and password in OFFSHIFT_PROXY")
    if status >= (300 if is_tunnel else 400):
        raise CompanyProxyFailed(f"answered {status}", None if is_tunnel else status)
    return head


async def _open(address: str, port: int, seconds: float) -> Streams:
    async with asyncio.timeout(seconds):
        return await asyncio.open_connection(address, port, limit=BUFFER_BYTES)
