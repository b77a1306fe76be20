"""Ports that stay ours while the process that listens on them is down."""

import socket
from contextlib import ExitStack


def reserve_port(host: str, port: int, held: ExitStack) -> int:
    """Hold this port, or a free one for 0, until `held` closes. Raises OSError if it is taken.

    A socket that is bound but not listening lets a server bind beside it, and keeps the kernel from handing it out.
    """
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    with ExitStack() as sockets:
        placeholder = sockets.enter_context(socket.socket(family))
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(address)
        port = int(placeholder.getsockname()[1])
        # Another launcher could bind beside it too, so launchers also claim a name that only one can have.
        sockets.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0offshift-port-{port}")
        held.enter_context(sockets.pop_all())
    return port


def http_url(host: str, port: int) -> str:
    """Where this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
