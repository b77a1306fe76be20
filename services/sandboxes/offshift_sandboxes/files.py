"""Whole trees of files. The system's own programs do this fastest, and at any depth."""

import asyncio
from pathlib import Path


async def attempt(*command: str | Path, cwd: Path | None = None) -> str | None:
    """Run a program to its end, and return its complaint if it failed."""
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(*command, cwd=cwd, stdin=nothing, stdout=nothing, stderr=pipe)
    try:
        _, errors = await process.communicate()
    except asyncio.CancelledError:
        process.kill()
        raise
    return (errors[:1000].decode(errors="replace").strip() or f"{command[0]} failed") if process.returncode else None


async def remove_tree(path: Path) -> bool:
    """Whether it is gone."""
    if await attempt("rm", "-rf", path):
        await attempt("chmod", "-R", "u+rwX", path)
        await attempt("rm", "-rf", path)
    return not path.exists()


async def copy_tree(source: Path, target: Path) -> None:
    if complaint := await attempt("cp", "-a", "--reflink=auto", "-T", source, target):
        raise OSError(complaint)
