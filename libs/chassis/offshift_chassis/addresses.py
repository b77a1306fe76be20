"""Which addresses offshift connects to when someone other than the operator names the host."""

import asyncio
import socket
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address

_SHARED = ip_network("100.64.0.0/10")
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Older Pythons call parts of the first two global. The last is Azure's host service.
_SPECIAL = (ip_network("192.0.0.0/24"), ip_network("2002::/16"), ip_network("168.63.129.16/32"))
# Threads of their own, so that slow name servers cannot take those that file and database work needs.
_LOOKUPS = ThreadPoolExecutor(64, thread_name_prefix="lookup")


class AddressRefused(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class HostNotFound(AddressRefused):
    """The name has no address now. No rule was broken, and trying later may work."""


def plain_host(host: str) -> str:
    return host.lower().removeprefix("[").removesuffix("]").removesuffix(".")


def host_and_port(name: str, port: int | None) -> str:
    return (f"[{name}]" if ":" in name else name) + (f":{port}" if port else "")


def restricted_kind(address: Address) -> str | None:
    """What keeps this from being an ordinary address on the internet, if anything does."""
    if address in _NAT64:
        # On a network with only IPv6, every IPv4 host has such an address.
        return restricted_kind(IPv4Address(address.packed[-4:]))
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address.sixtofour or address.teredo):
        return "an IPv4 address inside an IPv6 one"
    kinds = {
        "an unspecified address": address.is_unspecified,
        "a loopback address": address.is_loopback,
        "a link-local address": address.is_link_local,
        "a multicast address": address.is_multicast,
        "a shared address": address in _SHARED,
        "a private address": not address.is_global or any(address in network for network in _SPECIAL),
        "a reserved address": address.version == 6 and address not in _GLOBAL_UNICAST,
    }
    return next((kind for kind, applies in kinds.items() if applies), None)


def is_listed(host: str, port: int, listed: Collection[str]) -> bool:
    """Whether an entry names this host or address: by itself, with this port, or by a network that holds it."""
    host = plain_host(host)
    for entry in map(str.strip, listed):
        name, _, entry_port = entry.rpartition(":")
        if not entry_port.isdecimal() or (":" in name and not name.endswith("]")):
            name = entry
        elif int(entry_port) != port:
            continue
        if plain_host(name) == host:
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(plain_host(name), strict=False):
                return True
    return False


def allowed_among(host: str, port: int, addresses: Collection[str], listed: Collection[str]) -> list[str]:
    """Those of the host's addresses that may be connected to. Raises `AddressRefused` if there is none."""
    if is_listed(host, port, listed):
        return list(addresses)
    kinds = {address: restricted_kind(ip_address(address)) for address in addresses}
    if allowed := [address for address, kind in kinds.items() if not kind or is_listed(address, port, listed)]:
        return allowed
    raise AddressRefused(f"{host} {'is' if plain_host(host) in kinds else 'leads to'} {next(iter(kinds.values()))}")


def literal_address(host: str) -> str | None:
    """The address that `host` spells, or None for a name. Raises for spellings such as 0x7f.1 and 2130706433."""
    with suppress(ValueError):
        return str(ip_address(plain_host(host)))
    try:
        socket.inet_aton(plain_host(host))
    except (OSError, ValueError):
        return None
    raise AddressRefused(f"{host} is an address in an unusual spelling")


async def resolve_allowed(host: str, port: int, listed: Collection[str]) -> list[str]:
    """The addresses to try. Connect only to these: a second look-up of the name could give others."""
    try:
        literal = literal_address(host)
    except AddressRefused:
        if not is_listed(host, port, listed):
            raise
        literal = None
    return allowed_among(host, port, [literal] if literal else await _look_up(host, port), listed)


async def _look_up(host: str, port: int) -> list[str]:
    try:
        found = await asyncio.get_running_loop().run_in_executor(
            _LOOKUPS, lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        )
    except (OSError, ValueError) as error:
        raise HostNotFound(f"{host} could not be looked up: {getattr(error, 'strerror', error)}") from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))
