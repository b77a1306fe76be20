"""One signed POST, as Standard Webhooks describes it, to an address that the rules allow."""

import socket
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from http import HTTPStatus

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from standardwebhooks import Webhook
from yarl import URL

from offshift_chassis.addresses import AddressRefused, resolve_allowed
from offshift_chassis.jobs import GiveUp, TryAgain

ATTEMPT_SECONDS = 20


def parse_url(text: str) -> URL:
    """The URL exactly as written, since its receiver may have signed it. Raises `ValueError`."""
    url = URL(text, encoded=True)
    if not (url.scheme in ("http", "https") and url.raw_host and url.port and text.isascii() and " " not in text):
        raise ValueError("not an encoded HTTP URL")
    return url


async def allowed_addresses(url: URL, listed: Collection[str]) -> list[str]:
    return await resolve_allowed(url.raw_host or "", url.port or 0, listed)


class CheckedAddresses(AbstractResolver):
    """Gives the addresses that were checked, where a second look-up could give others."""

    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        pass


async def post(
    url: URL, listed: Collection[str], secret: str, message_id: str, body: bytes, own_headers: Mapping[str, str] = {}
) -> None:
    """Return if the receiver took it. A failure's reason is logged, so it never holds the URL, which may be secret."""
    try:
        connector = aiohttp.TCPConnector(resolver=CheckedAddresses(await allowed_addresses(url, listed)))
        now = datetime.now(UTC)
        headers = {
            **own_headers,
            "content-type": "application/json",
            "user-agent": "offshift",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(message_id, now, body),
        }
        async with (
            aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(ATTEMPT_SECONDS)) as client,
            client.post(url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            status = response.status
    except AddressRefused as error:
        raise TryAgain(error.reason) from None
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise TryAgain(f"{url.raw_host} gave no answer ({type(error).__name__})") from None
    if not 200 <= status < 300:
        raise (GiveUp if status == HTTPStatus.GONE else TryAgain)(f"{url.raw_host} answered {status}")
