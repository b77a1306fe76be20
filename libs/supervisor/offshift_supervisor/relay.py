"""The sandbox's only way out and in: ports on its own loopback, relayed to and from the broker's socket."""

import socket
import struct
import threading
import time
from contextlib import suppress

from offshift_supervisor import layout, wire


def connect_to_broker(channel: bytes) -> socket.socket:
    """Waits while the broker is away, so that a restart of its service fails no new connection."""
    while True:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(layout.BROKER_SOCKET)
            connection.sendall(channel)
            return connection
        except OSError:
            connection.close()
            time.sleep(0.05)


def listen(port: int, channel: bytes) -> None:
    server = socket.create_server(("127.0.0.1", port), backlog=512)
    threading.Thread(target=_accept, args=[server, channel], daemon=True).start()


def _accept(server: socket.socket, channel: bytes) -> None:
    while True:
        try:
            threading.Thread(target=_relay, args=[server.accept()[0], channel], daemon=True).start()
        except (OSError, RuntimeError):  # Out of files or threads, until some connection ends.
            time.sleep(0.05)


def _relay(client: socket.socket, channel: bytes) -> None:
    with client, connect_to_broker(channel) as broker:
        _join(client, broker)


def offer_inward() -> None:
    """Always keep one connection to the broker open, on which the host may ask for a port."""
    while True:
        try:
            broker = connect_to_broker(layout.INWARD_CHANNEL)
            (port,) = wire.PORT.unpack(broker.recv(wire.PORT.size, socket.MSG_WAITALL))
            threading.Thread(target=_relay_inward, args=[broker, port], daemon=True).start()
        except (OSError, RuntimeError, struct.error):
            time.sleep(0.05)


def _relay_inward(broker: socket.socket, port: int) -> None:
    with broker:
        # A server on `localhost` may have either address.
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            with suppress(OSError, RuntimeError), socket.socket(family) as server:
                server.connect((address, port))
                broker.sendall(wire.CONNECTED)
                _join(server, broker)
                return


def _join(inside: socket.socket, broker: socket.socket) -> None:
    inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    outward = threading.Thread(target=_copy, args=[inside, broker], daemon=True)
    outward.start()
    _copy(broker, inside)
    outward.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(256 * 1024):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
