"""Whole trees of files. The system's own programs do this fastest, and at any depth."""

import os
import shutil
from pathlib import Path

from offshift_chassis.spawning import run_program


def reading_all() -> tuple[str, ...]:
    """A prefix for a command. Without root, a host owns a sandbox's files but cannot read those whose modes say no."""
    if os.geteuid() == 0 or not shutil.which("bwrap"):
        return ()
    return ("bwrap", "--unshare-user", "--cap-add", "CAP_DAC_READ_SEARCH", "--dev-bind", "/", "/")


async def attempt(*command: str | Path, cwd: Path | None = None) -> str | None:
    """Run a program to its end, and return its complaint if it failed."""
    ended = await run_program(command, cwd=cwd)
    complaint = ended.stderr[:1000].decode(errors="replace").strip() or f"{command[0]} failed"
    return complaint if ended.returncode else None


async def remove_tree(path: Path) -> bool:
    """Whether it is gone."""
    if await attempt("rm", "-rf", path):
        await attempt("chmod", "-R", "u+rwX", path)
        await attempt("rm", "-rf", path)
    return not path.exists()


async def copy_tree(source: Path, target: Path) -> None:
    copy = ("cp", "-a", "--reflink=auto", "-T", source, target)
    complaint = await attempt(*copy)
    if complaint and (prefix := reading_all()) and await remove_tree(target):
        complaint = await attempt(*prefix, *copy)
    if complaint:
        raise OSError(complaint)
