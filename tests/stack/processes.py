"""Finding what a stack left running, without believing its own record."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acts as another user, which needs root")


def processes_of(home):
    """Ids and command lines of the processes that name this state directory, or work in it."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (process / "cmdline").read_bytes()
            places = [command, (process / "environ").read_bytes(), bytes((process / "cwd").readlink()) + b"/"]
            if any(bytes(home) + end in place for place in places for end in (b"/", b"\0")):
                found[int(process.name)] = command.replace(b"\0", b" ").decode(errors="replace")
    return found


def pid_of(command):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes().split(b"\0")[:-1] == command.encode().split():
                return int(path.parent.name)
    return None
