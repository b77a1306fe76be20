"""The private NATS server: on loopback, with JetStream, behind a generated password."""

import os
from contextlib import ExitStack

from offshift_chassis.home import kept_secret, state_directory
from offshift_cli.stack.child import Child
from offshift_cli.stack.ports import reserve_port
from offshift_cli.stack.programs import find_program
from offshift_cli.stack.record import run_directory


class Nats(Child):
    def __init__(self, held: ExitStack) -> None:
        program = find_program("nats-server")
        address = f"127.0.0.1:{reserve_port('127.0.0.1', 0, held)}"
        password = kept_secret("nats-password", lambda: os.urandom(24).hex())
        configuration = run_directory() / "nats.conf"
        configuration.touch(mode=0o600)
        configuration.write_text(f'listen: "{address}"\nauthorization {{ user: offshift, password: "{password}" }}\n')
        self.url = f"nats://offshift:{password}@{address}"
        command = [program, "--config", configuration, "--jetstream", "--store_dir", state_directory() / "nats"]
        super().__init__("nats", list(map(str, command)), f"nats://{address}", {})
