"""Saving what fits, from a workspace that may have filled its disk."""

import os
import sys
from pathlib import Path

from offshift_supervisor.workspace.repository import JobFailed, Repository

NAMED_FILES = 5
BLOCK_BYTES = 512


def that_fit(paths: set[str], room: int) -> set[str]:
    """The smallest first, as those are what was written by hand. Says which are left out."""
    sizes = {path: _size(path) for path in paths}
    left_out = []
    for path in sorted(paths, key=lambda path: (sizes[path], path)):
        if (room := room - sizes[path]) < 0:
            left_out.append(path)
    if left_out:
        named = ", ".join(map(repr, reversed(left_out[-NAMED_FILES:])))
        more = f" and {len(left_out) - NAMED_FILES:,} more" if len(left_out) > NAMED_FILES else ""
        print(f"the work was saved without its largest files, for lack of room: {named}{more}", file=sys.stderr)
    return paths.difference(left_out)


def require_room(repository: Repository, revisions: list[str], room: int) -> None:
    objects = repository.output("rev-list", "--objects", "--no-object-names", *revisions)
    size = sum(map(int, repository.git("cat-file", "--batch-check=%(objectsize)", stdin=objects).split()))
    if size > room:
        raise JobFailed(f"its commits hold {size:,} bytes, and a new sandbox has room for {room:,}")


def _size(path: str) -> int:
    if not os.path.lexists(path):
        return 0
    status = Path(path).lstat()
    return max(status.st_size, status.st_blocks * BLOCK_BYTES)
