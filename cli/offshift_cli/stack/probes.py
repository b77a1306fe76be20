"""Asking a process whether it is well. A probe is `http://…`, `nats://…` or `postgres://<socket's path>`."""

import socket
import struct

PATIENCE_SECONDS = 2
_POSTGRES_LOGIN = b"user\0offshift\0database\0postgres\0\0"
_POSTGRES_PROTOCOL = 3 << 16


def is_healthy(probe: str) -> bool:
    kind, _, address = probe.partition("://")
    try:
        if kind == "postgres":
            return _postgres_answers(address)
        host, _, port = address.rpartition(":")
        with socket.create_connection((host.strip("[]"), int(port)), PATIENCE_SECONDS) as connection:
            if kind == "nats":
                return connection.recv(4096).startswith(b"INFO")
            connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            return connection.recv(4096).split()[1:2] == [b"200"]
    except OSError:
        return False


def _postgres_answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect(path)
        connection.sendall(struct.pack("!II", 8 + len(_POSTGRES_LOGIN), _POSTGRES_PROTOCOL) + _POSTGRES_LOGIN)
        connection.sendall(b"X\0\0\0\4")
        # While it starts or recovers, it sends an error (E) instead of an answer to the login (R).
        with connection.makefile("rb") as answer:
            return answer.read().startswith(b"R")
