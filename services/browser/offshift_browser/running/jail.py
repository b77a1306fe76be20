"""Bubblewrap around Chromium: no network, and no files but programs and fonts."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

_APART = (
    *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/"),
)
_SYSTEM = (
    "/usr",
    "/bin",
    "/lib",
    "/lib64",
    "/etc/fonts",
    "/etc/ssl/certs",
    "/etc/ld.so.cache",
    "/var/cache/fontconfig",
)


@cache
def jail() -> tuple[str, ...]:
    """The start of a command. Empty where bubblewrap cannot run, as in a container, which then is the boundary."""
    if not (program := shutil.which("bwrap")):
        return ()
    command = (program, *_APART, *shown(*_SYSTEM, Path(sys.base_prefix).resolve()))
    return () if subprocess.run([*command, "true"], capture_output=True).returncode else command


def shown(*paths: str | Path) -> list[str]:
    return [word for path in map(str, paths) for word in ("--ro-bind-try", path, path)]
