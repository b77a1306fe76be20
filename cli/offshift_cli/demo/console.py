"""Runs a demo's `offshift` commands, on a stack of its own."""

import json
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from offshift_cli.demo.model import ScriptedModel

OFFSHIFT = (sys.executable, "-m", "offshift_cli")


class Console:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    def show(self, *arguments: str, typed: str = "", status: int = 0) -> None:
        """Print a command and run it. Any other exit status ends the demo."""
        print(f"$ offshift {shlex.join(arguments)}", flush=True)
        ended = subprocess.run([*OFFSHIFT, *arguments], env=self._environment, input=typed, text=True).returncode
        if ended != status:
            sys.exit(f"The demo failed: that command ended with the status {ended}, not {status}.")

    def read(self, *arguments: str) -> Any:
        return json.loads(subprocess.check_output([*OFFSHIFT, *arguments, "--json"], env=self._environment))


@contextmanager
def own_stack() -> Iterator[tuple[Console, ScriptedModel]]:
    # The stack runs detached, so it must be stopped however the demo ends.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    # The person's settings could point the demo at their own server or model.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("OFFSHIFT_") or name == "OFFSHIFT_AGENT_DIRECTORY"
    }
    with tempfile.TemporaryDirectory(prefix="offshift-") as home, ScriptedModel(secrets.token_hex()) as model:
        environment = inherited | model.settings | {"OFFSHIFT_HOME": home, "OFFSHIFT_PORT": "0"}
        try:
            yield Console(environment), model
        finally:
            subprocess.call([*OFFSHIFT, "down"], env=environment, stdout=subprocess.DEVNULL)


def command() -> str:
    """What the person types to run offshift from here."""
    beside_python = Path(sys.executable).with_name("offshift")
    return "offshift" if shutil.which("offshift") else shlex.quote(os.path.relpath(beside_python))
