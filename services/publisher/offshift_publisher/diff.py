"""Saved work as a patch."""

import asyncio
import os
from http import HTTPStatus

from offshift_chassis.bus import Bus
from offshift_chassis.git import GitError, GitFailure, git
from offshift_chassis.scrub import Scrubber
from offshift_contracts.access import GetGitCredential
from offshift_contracts.problems import Refusal
from offshift_contracts.work import Diff, GetDiff, GetSavedWork
from offshift_publisher.opening import Opener
from offshift_publisher.scratch import Scratch
from offshift_publisher.secrets import OVERLAP_BYTES

PATCH_BYTES = 10_000_000


async def answer_diff(bus: Bus, opener: Opener, request: GetDiff, sender: str) -> Diff:
    session = request.session
    saved = await bus.ask(GetSavedWork(session=session))
    if not ((checkpoint := saved.checkpoint) and checkpoint.work and checkpoint.snapshot):
        return Diff(patch="")
    repository = saved.spec.repository
    credential = await bus.ask(GetGitCredential(session=session, repository=repository))
    try:
        async with opener.open(session, repository, credential, saved.base, checkpoint.work, checkpoint.masks) as work:
            text = await patch(work.scratch, saved.base, checkpoint.snapshot, work.scrubber)
        return Diff(patch=text, snapshot=checkpoint.snapshot)
    except (GitFailure, GitError) as error:
        raise Refusal("diff_failed", str(error), HTTPStatus.BAD_GATEWAY) from None


async def patch(scratch: Scratch, base: str | None, snapshot: str, scrubber: Scrubber) -> str:
    before = await scratch.tree_of(base)
    with scratch.new_file() as output:
        await git(scratch.path, "diff-tree", "--patch", "--find-renames", before, snapshot, stdout=output)
        size = output.seek(0, os.SEEK_END)
        output.seek(0)
        data = await asyncio.to_thread(scrubber.scrub_bytes, output.read(PATCH_BYTES + OVERLAP_BYTES))
    if size <= PATCH_BYTES:
        return data.decode(errors="replace")
    # The end goes after scrubbing, with any start of a secret that the reading cut in two.
    shown = data[:-OVERLAP_BYTES][:PATCH_BYTES].decode(errors="replace")
    return f"{shown}\n[cut: the patch has {size:,} bytes, and the limit is {PATCH_BYTES:,}]\n"
