"""A workspace that is a copy of an earlier one.

Its files have other inodes and change times than the index says. So that git does not read them all again, it is told
to compare only sizes and modification times. That would miss a file put in the place of another of the same size and
time, as `mv` can do, so those are looked for here.
"""

import os
from contextlib import suppress

from offshift_supervisor.workspace.repository import EXACT_STAT, Places, Repository


def note_copy(places: Places, directories: list[str]) -> None:
    """The note's own time is when the copy was last known to be true to its index."""
    places.remember("copy", {directory: _inode(directory) for directory in directories})


def replaced_files(repository: Repository) -> set[str]:
    """Tracked files that were touched since `note_copy`, or that lie in a directory that has been moved there."""
    if not repository.is_copy:
        return set()
    places, found = repository.places, set()
    noted = (places.private / "copy.json").stat().st_ctime_ns
    moved = tuple(f"{path}/" for path, inode in places.recall("copy").items() if _inode(path) != inode)
    # This reads no file.
    unlike_index = repository.output(*EXACT_STAT, "diff-files", "-z", "--name-only", "--ignore-submodules")
    for path in os.fsdecode(unlike_index).split("\0")[:-1]:
        with suppress(OSError):
            if os.lstat(path).st_ctime_ns >= noted or path.startswith(moved):
                found.add(path)
    return found


def _inode(path: str) -> int | None:
    try:
        return os.lstat(path).st_ino
    except OSError:
        return None
