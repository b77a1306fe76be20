"""Saved work as a patch."""

import asyncio
import os
import re
from base64 import b64encode
from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_chassis.git import GitError, GitFailure, git
from offshift_chassis.scrub import Scrubber
from offshift_contracts.access import GetGitCredential
from offshift_contracts.problems import Refusal
from offshift_contracts.work import Diff, GetDiff, GetSavedWork
from offshift_publisher.opening import Opener
from offshift_publisher.scratch import Scratch
from offshift_publisher.secrets import OVERLAP_BYTES, holds_secret

PATCH_BYTES = 10_000_000
_BINARY_FILE = re.compile(rb"^index (\w+)\.\.(\w+).*\nBinary files ", re.MULTILINE)


async def answer_diff(bus: Bus, opener: Opener, request: GetDiff, sender: str) -> Diff:
    session = request.session
    saved = await bus.ask(GetSavedWork(session=session))
    if not ((checkpoint := saved.checkpoint) and checkpoint.work and checkpoint.snapshot):
        return Diff(patch="")
    repository = saved.spec.repository
    credential = await bus.ask(GetGitCredential(session=session, repository=repository))
    try:
        async with opener.open(session, repository, credential, saved.base, checkpoint.work, checkpoint.masks) as work:
            data = await patch(work.scratch, saved.base, checkpoint.snapshot, work.scrubber, binary=request.binary)
        text = b64encode(data).decode() if request.binary else data.decode(errors="replace")
        return Diff(patch=text, snapshot=checkpoint.snapshot, is_base64=request.binary)
    except (GitFailure, GitError) as error:
        raise Refusal("diff_failed", str(error), HTTPStatus.BAD_GATEWAY) from None


async def patch(
    scratch: Scratch, base: str | None, snapshot: str, scrubber: Scrubber, *, binary: bool = False
) -> bytes:
    """With `binary` it holds binary files too, if they fit and none has a secret, which could not be masked there."""
    compared = (await scratch.tree_of(base), snapshot)
    text, size = await _compare(scratch, scrubber, *compared)
    if size > PATCH_BYTES:
        # The end goes after scrubbing, with any start of a secret that the reading cut in two.
        note = f"\n[cut: the patch has {size:,} bytes, and the limit is {PATCH_BYTES:,}]\n"
        return text[:-OVERLAP_BYTES][:PATCH_BYTES] + note.encode()
    if binary and b"\nBinary files " in text and not await _hides_secret(scratch, scrubber, compared):
        whole, size = await _compare(scratch, scrubber, "--binary", *compared)
        if size <= PATCH_BYTES:
            return whole
    return text


async def _hides_secret(scratch: Scratch, scrubber: Scrubber, compared: tuple[str, str]) -> bool:
    if not scrubber:
        return False
    listed = await git(scratch.path, "diff-tree", "--patch", "--find-renames", "--full-index", *compared)
    blobs = [blob for sides in _BINARY_FILE.findall(listed.output.encode()) for blob in sides if blob.strip(b"0")]
    with scratch.new_file() as content:
        await git(scratch.path, "cat-file", "--batch=", "--buffer", stdin=b"\n".join(blobs), stdout=content)
        return await asyncio.to_thread(holds_secret, scrubber, content)


async def _compare(scratch: Scratch, scrubber: Scrubber, *arguments: str) -> tuple[bytes, int]:
    """The patch's start, scrubbed, and its whole size."""
    with scratch.new_file() as output:
        await git(scratch.path, "diff-tree", "--patch", "--find-renames", *arguments, stdout=output)
        size = output.seek(0, os.SEEK_END)
        output.seek(0)
        return await asyncio.to_thread(scrubber.scrub_bytes, output.read(PATCH_BYTES + OVERLAP_BYTES)), size
