"""Keeping secret values, and what is shaped like a credential, out of what is published."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import IO

from offshift_chassis.git import GitFailure, git
from offshift_chassis.scrub import Scrubber
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Cause
from offshift_publisher.scratch import Scratch
from offshift_publisher.shapes import LONGEST_BYTES, credentials_in

CHUNK_BYTES = 4 * 1024 * 1024
# Longer than anything that the scrubber looks for in one piece.
OVERLAP_BYTES = 4096


async def refuse_secrets(scratch: Scratch, scrubber: Scrubber, request: PublishRequested, tip: str | None) -> None:
    """Read every commit, file and path that the push would add, those removed again too."""
    known = [commit for commit in (request.base, tip) if commit]
    new = (request.head, "--not", *known)
    objects = await git(scratch.path, "rev-list", "--objects", "--no-object-names", *new)
    with scratch.new_file() as content:
        await git(scratch.path, "cat-file", "--batch=", "--buffer", stdin=objects.output.encode(), stdout=content)
        paths = ("--format=", "--name-only", "-z", "-m", "--no-renames", "--diff-filter=A")
        await git(scratch.path, "log", *paths, *new, stdout=content)
        holds_secret, shaped = await asyncio.to_thread(_scan, scrubber, content)
    what = "a secret value" if holds_secret else await _added_credential(scratch, shaped, known)
    if not what:
        return
    clean = request.previous or request.base
    undo = f"`git reset --soft {clean[:12]}`" if clean else "`git update-ref -d HEAD`"
    raise GitFailure(
        Cause.SECRET_IN_CHANGE,
        f"{what} is in a file, a file's name or a commit message of this change, so nothing was pushed. "
        f"Send a follow-up that asks the agent to undo its commits ({undo}) and then take the value out.",
    )


def _scan(scrubber: Scrubber, content: IO[bytes]) -> tuple[bool, dict[bytes, str]]:
    """Whether a known secret is there, and else what is shaped like a credential."""
    shaped: dict[bytes, str] = {}
    for chunk, whole in _chunks(content):
        if scrubber.scrub_bytes(chunk) != chunk:
            return True, {}
        shaped |= {text: kind for kind, text in credentials_in(chunk, whole)}
    return False, shaped


def _chunks(content: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Overlapping pieces, each with the offset before which whatever starts is whole."""
    content.seek(0)
    chunk = b""
    while more := content.read(CHUNK_BYTES):
        # The first byte keeps the scrubber from reading a chunk as JSON, where it overlooks short values.
        chunk = b"\0" + chunk[-OVERLAP_BYTES:] + more
        yield chunk, len(chunk) - LONGEST_BYTES
    yield b"\0" + chunk[-OVERLAP_BYTES:], OVERLAP_BYTES


async def _added_credential(scratch: Scratch, shaped: dict[bytes, str], known: Sequence[str]) -> str | None:
    """One that the repository already holds, as in a test's fixture, is not this change's doing."""
    if shaped and known:
        # Git searches line by line. A private key's last line stands for it, as its first ones may be any key's.
        needles = {text.split()[-1] for text in shaped}
        search = ("grep", "--text", "--only-matching", "-h", "--fixed-strings", "-f", "-", *known, "--")
        found = await git(scratch.path, *search, stdin=b"\n".join(needles), accept=(0, 1))
        old = set(found.output.encode().split())
        shaped = {text: kind for text, kind in shaped.items() if text.split()[-1] not in old}
    return next((f"what looks like {kind}" for kind in shaped.values()), None)
