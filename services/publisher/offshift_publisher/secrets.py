"""Keeping secret values out of what is published."""

import asyncio
from typing import IO

from offshift_chassis.git import GitFailure, git
from offshift_chassis.scrub import Scrubber
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Cause
from offshift_publisher.scratch import Scratch

CHUNK_BYTES = 4 * 1024 * 1024
# Longer than anything that the scrubber looks for in one piece.
OVERLAP_BYTES = 4096


async def refuse_secrets(scratch: Scratch, scrubber: Scrubber, request: PublishRequested, tip: str | None) -> None:
    """Read every commit, file and path that the push would add, those removed again too."""
    new = (request.head, "--not", *filter(None, (request.base, tip)))
    objects = await git(scratch.path, "rev-list", "--objects", "--no-object-names", *new)
    with scratch.new_file() as content:
        await git(scratch.path, "cat-file", "--batch=", "--buffer", stdin=objects.output.encode(), stdout=content)
        paths = ("--format=", "--name-only", "-z", "-m", "--no-renames", "--diff-filter=A")
        await git(scratch.path, "log", *paths, *new, stdout=content)
        if not await asyncio.to_thread(_holds_secret, scrubber, content):
            return
    clean = request.previous or request.base
    undo = f"`git reset --soft {clean[:12]}`" if clean else "`git update-ref -d HEAD`"
    raise GitFailure(
        Cause.SECRET_IN_CHANGE,
        "a secret value is in a file, a file's name or a commit message of this change, so nothing was pushed. "
        f"Send a follow-up that asks the agent to undo its commits ({undo}) and then take the value out.",
    )


def _holds_secret(scrubber: Scrubber, content: IO[bytes]) -> bool:
    content.seek(0)
    chunk = b""
    while more := content.read(CHUNK_BYTES):
        # The first byte keeps the scrubber from reading a chunk as JSON, where it overlooks short values.
        chunk = b"\0" + chunk[-OVERLAP_BYTES:] + more
        if scrubber.scrub_bytes(chunk) != chunk:
            return True
    return False
