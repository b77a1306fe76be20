"""The NATS servers of a deployment, and each one's configuration."""

import ipaddress
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from offshift_cli.deployment.bus_rights import Rights

CLIENT_PORT = 4222
# NATS's usual ports, 6222 and 8222, move with the first.
CLUSTER_OFFSET, MONITOR_OFFSET = 2000, 4000
CERTIFICATE_FILE, KEY_FILE, AUTHORITY_FILE = "certificate.pem", "key.pem", "authority.pem"


class Node(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Node":
        parts = urlsplit(f"//{text}")
        is_plain = parts.netloc == text and text.isascii() and not {"@", ",", " "} & set(text)
        if not (is_plain and parts.hostname) or (parts.port or 0) + MONITOR_OFFSET >= 2**16:
            raise ValueError(text)
        return cls(parts.hostname, parts.port or CLIENT_PORT)

    @property
    def is_loopback(self) -> bool:
        with suppress(ValueError):
            return ipaddress.ip_address(self.host).is_loopback
        return self.host == "localhost"

    def address(self, offset: int = 0) -> str:
        return f"[{self.host}]:{self.port + offset}" if ":" in self.host else f"{self.host}:{self.port + offset}"

    def listener(self, offset: int = 0, elsewhere: str = "0.0.0.0") -> str:
        return (self if self.is_loopback else self._replace(host=elsewhere)).address(offset)


class BusUser(NamedTuple):
    password: str
    rights: Rights


def configuration(
    name: str, node: Node, nodes: Sequence[Node], users: Mapping[str, BusUser], route_password: str
) -> dict[str, Any]:
    """As JSON, NATS reads it. Its paths start from the node's directory."""
    files = {"cert_file": CERTIFICATE_FILE, "key_file": KEY_FILE, "ca_file": AUTHORITY_FILE}
    tls = {setting: f"keys/{file}" for setting, file in files.items()} | {"timeout": 10}
    listed = [{"user": user, "password": password, "permissions": rights} for user, (password, rights) in users.items()]
    cluster = {
        "name": "offshift",
        "listen": node.listener(CLUSTER_OFFSET),
        "routes": [
            f"nats://route:{route_password}@{other.address(CLUSTER_OFFSET)}" for other in nodes if other != node
        ],
        "authorization": {"user": "route", "password": route_password, "timeout": 10},
        "tls": tls,
        # Services know every node already, by the name that its certificate has.
        "no_advertise": True,
    }
    return {
        "server_name": name,
        "listen": node.listener(),
        # It lists every subscription, and asks for no password.
        "http": node.listener(MONITOR_OFFSET, elsewhere="127.0.0.1"),
        # So that a service or a node whose machine has vanished stops getting its share of requests.
        "ping_interval": "10s",
        "jetstream": {"store_dir": "data"},
        "tls": tls,
        "authorization": {"users": listed, "timeout": 10},
        **({"cluster": cluster} if len(nodes) > 1 else {}),
    }
