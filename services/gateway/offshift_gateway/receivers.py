"""The addresses that callers ask to be called at: checked, kept sealed, and posted to with the caller's signature."""

import asyncio
import hmac
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping
from contextlib import suppress

from cryptography.exceptions import InvalidTag

from offshift_chassis.addresses import AddressRefused, HostNotFound
from offshift_chassis.jobs import TryAgain
from offshift_chassis.sealing import Seal
from offshift_contracts.problems import Refusal
from offshift_gateway import webhooks

# A request waits no longer than this for a name server. The address is checked again at each delivery.
CHECK_SECONDS = 1


class Receivers:
    def __init__(self, key: str, listed_hosts: Collection[str]) -> None:
        self._key, self._listed_hosts = key.encode(), listed_hosts
        self._seal = Seal(self._derive("urls").hex())

    def signing_secret(self, person: str) -> str:
        """Each person has their own, so that none can forge a call to another's receiver."""
        return f"whsec_{b64encode(self._derive(f'signing/{person}')).decode()}"

    async def admit(self, address: str, field: str) -> str:
        """A name for the address's server that does not reveal it. A refusal names `field`."""
        try:
            url = webhooks.parse_url(address)
            with suppress(HostNotFound, TimeoutError):
                await asyncio.wait_for(webhooks.allowed_addresses(url, self._listed_hosts), CHECK_SECONDS)
        except ValueError:
            detail = f"{field}: give an http:// or https:// URL, with spaces and non-ASCII text percent-encoded"
            raise Refusal("invalid_request", detail) from None
        except AddressRefused as error:
            detail = f"{field}: {error.reason}, which is allowed only if OFFSHIFT_CALLBACK_HOSTS lists it"
            raise Refusal("callback_not_allowed", detail) from None
        return self._derive(f"receiver/{url.raw_host}:{url.port}").hex()[:16]

    def seal(self, text: str, prompt: str) -> str:
        return b64encode(self._seal.close(text.encode(), prompt)).decode()

    def unseal(self, sealed: str, prompt: str) -> str:
        try:
            return self._seal.open(b64decode(sealed), prompt).decode()
        except InvalidTag:
            raise TryAgain("this gateway's OFFSHIFT_CALLBACK_KEY is not the one that took the prompt") from None

    async def post(self, address: str, person: str, message_id: str, body: bytes, headers: Mapping[str, str]) -> None:
        url, secret = webhooks.parse_url(address), self.signing_secret(person)
        await webhooks.post(url, self._listed_hosts, secret, message_id, body, headers)

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self._key, purpose.encode(), "sha256")
