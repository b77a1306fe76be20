"""Saved work as a patch."""

import asyncio
import os

from offshift_chassis.git import git
from offshift_chassis.scrub import Scrubber
from offshift_publisher.scratch import Scratch
from offshift_publisher.secrets import OVERLAP_BYTES

PATCH_BYTES = 10_000_000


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
