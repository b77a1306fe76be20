"""Calling a platform's API."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from offshift_chassis.network import NetworkSettings
from offshift_chassis.proxy_errors import without_proxy_password

CALL_SECONDS = 30


@asynccontextmanager
async def client(settings: NetworkSettings, api_url: str) -> AsyncIterator[aiohttp.ClientSession]:
    """Goes through the company's proxy if `api_url` should, and trusts its certificate authority."""
    url = URL(api_url)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=settings.tls_context() if settings.ca_file else True),
        proxy=settings.proxy_for(url.host or "", url.port or 443),
        timeout=aiohttp.ClientTimeout(total=CALL_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=[without_proxy_password],
    ) as session:
        yield session
