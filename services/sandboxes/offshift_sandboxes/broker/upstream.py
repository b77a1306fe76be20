"""The connections that all brokers of a process make to the outside."""

import asyncio
from collections.abc import Collection
from typing import Self

import aiohttp

from offshift_chassis.addresses import resolve_allowed
from offshift_sandboxes.broker import limits

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
BUFFER_BYTES = 256 * 1024


class Upstream:
    http: aiohttp.ClientSession
    """For model endpoints only. The operator chose their addresses, so no address rule applies."""

    def __init__(self, private_hosts: Collection[str]) -> None:
        self._private_hosts = private_hosts

    async def __aenter__(self) -> Self:
        self.http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=limits.CONNECT_SECONDS, sock_read=limits.IDLE_SECONDS),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.http.close()

    async def connect(self, host: str, port: int) -> Streams:
        """Raises `AddressRefused`, or the `OSError` of the last address tried."""
        addresses = await resolve_allowed(host, port, self._private_hosts)
        for address in addresses[:-1]:
            try:
                return await _open(address, port, limits.CONNECT_SECONDS / 10)
            except OSError:
                continue
        return await _open(addresses[-1], port, limits.CONNECT_SECONDS)


async def _open(address: str, port: int, seconds: float) -> Streams:
    async with asyncio.timeout(seconds):
        return await asyncio.open_connection(address, port, limit=BUFFER_BYTES)
