"""The private NATS server: on loopback, with JetStream, behind a generated password."""

import json
import os
import socket
from contextlib import ExitStack, suppress

from offshift_chassis.home import kept_secret, state_directory
from offshift_cli.stack.child import Child
from offshift_cli.stack.ports import reserve_port
from offshift_cli.stack.probes import PATIENCE_SECONDS
from offshift_cli.stack.programs import find_program
from offshift_cli.stack.record import run_directory

# One may be a busy moment.
SILENT_CHECKS = 2


class Nats(Child):
    def __init__(self, held: ExitStack) -> None:
        program = find_program("nats-server")
        self._port, self._store = reserve_port("127.0.0.1", 0, held), state_directory() / "nats"
        address = f"127.0.0.1:{self._port}"
        password = kept_secret("nats-password", lambda: os.urandom(24).hex())
        configuration = run_directory() / "nats.conf"
        configuration.touch(mode=0o600)
        configuration.write_text(
            f'listen: "{address}"\nauthorization {{ user: offshift, password: "{password}" }}\n'
            # Its own limit would be a share of the room that is free at the start, however little that is.
            "jetstream { max_file_store: 1024GB }\n"
        )
        self._login = json.dumps({"user": "offshift", "pass": password, "verbose": False})
        self._silent_checks = 0
        self.url = f"nats://offshift:{password}@{address}"
        command = [program, "--config", configuration, "--jetstream", "--store_dir", self._store]
        super().__init__("nats", list(map(str, command)), f"nats://{address}", {})

    def lasting_fault(self) -> str | None:
        with suppress(OSError):  # One that does not answer at all is starting, or slow.
            self._silent_checks = 0 if self._jetstream_answers() else self._silent_checks + 1
            if self._silent_checks >= SILENT_CHECKS:
                self._silent_checks = 0
                return "has turned JetStream off, as it does on a full disk"
            if not (self._store / "jetstream").exists():
                return "has lost its directory"
        return None

    def _jetstream_answers(self) -> bool:
        address = ("127.0.0.1", self._port)
        with socket.create_connection(address, PATIENCE_SECONDS) as connection, connection.makefile("rb") as lines:
            connection.sendall(f"CONNECT {self._login}\r\nPING\r\n".encode())
            if b"PONG\r\n" not in lines:
                raise ConnectionResetError
            connection.sendall(b"SUB info 1\r\nPUB $JS.API.INFO info 0\r\n\r\n")
            with suppress(TimeoutError):
                return "error" not in json.loads(next((line for line in lines if line.startswith(b"{")), b"{}"))
        return False
